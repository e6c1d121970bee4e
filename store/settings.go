package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/store/bucket"
)

// ErrNoBucket means that the fleet has no object storage.
var ErrNoBucket = errors.New("this fleet has no bucket")

// bucketLife is how long a node goes on with what it last read of the fleet's bucket.
const bucketLife = 5 * time.Second

// fleetBucket is the bucket that Postgres names. A node opens it when it first needs it.
type fleetBucket struct {
	mu     sync.Mutex
	readAt time.Time
	url    string
	// prefix begins the keys of this database, so that several fleets can share a bucket.
	prefix string
	open   *bucket.Bucket
}

// bucket returns the fleet's bucket and its prefix, or ErrNoBucket.
func (s *Store) bucket(ctx context.Context) (*bucket.Bucket, string, error) {
	b := s.objects
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.readAt) > bucketLife || b.url == "" {
		var url string
		if err := s.pool.QueryRow(ctx, "select bucket, (select name || '.' from snapshot_namespace) from settings").Scan(&url, &b.prefix); err != nil {
			return nil, "", err
		}
		if url != b.url {
			b.url, b.open = url, nil
		}
		b.readAt = time.Now()
	}
	if b.url == "" {
		return nil, "", ErrNoBucket
	}
	var err error
	if b.open == nil {
		b.open, err = bucket.Open(ctx, b.url)
	}
	return b.open, b.prefix, err
}

// BucketURL returns the URL of the fleet's bucket, or "".
func (s *Store) BucketURL(ctx context.Context) (string, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[string], "select bucket from settings"))
}

// SetBucket makes the bucket at a canonical URL the fleet's. It refuses one that cannot be
// written, or that lacks what the fleet has stored. For the bucket that the fleet has already, it does nothing.
func (s *Store) SetBucket(ctx context.Context, url string) error {
	current, err := s.BucketURL(ctx)
	if err != nil || current == url {
		return err
	}
	candidate, err := bucket.Open(ctx, url)
	if err != nil {
		return err
	}
	probe := "probe." + NewID()
	if err := errors.Join(candidate.Adopt(), candidate.Put(ctx, probe, 0, strings.NewReader("")), candidate.Delete(ctx, probe)); err != nil {
		return err
	}
	// Keys sort by age, so these are the oldest object and the newest.
	keys, err := collect(ctx, s.pool, pgx.RowTo[string], `
		(select key from objects where not damaged order by key limit 1) union (select key from objects where not damaged order by key desc limit 1)`)
	if err != nil {
		return err
	}
	for _, key := range keys {
		exists, err := candidate.Exists(ctx, key)
		if err != nil {
			return err
		}
		if !exists {
			return fmt.Errorf("it lacks the objects that this fleet has in %s, such as %s; copy them first", current, key)
		}
	}
	if _, err := s.pool.Exec(ctx, "update settings set bucket = $1", url); err != nil {
		return err
	}
	s.objects.mu.Lock()
	defer s.objects.mu.Unlock()
	s.objects.readAt = time.Time{}
	return nil
}

// SetRegistryAllow records where jobs' images may come from.
func (s *Store) SetRegistryAllow(ctx context.Context, rules []string) error {
	_, err := s.pool.Exec(ctx, "update settings set registry_allow = $1", append([]string{}, rules...))
	return err
}

// RegistryAllow returns what SetRegistryAllow was last given, on any node.
func (s *Store) RegistryAllow(ctx context.Context) ([]string, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[[]string], "select registry_allow from settings"))
}
