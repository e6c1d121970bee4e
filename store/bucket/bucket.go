// Package bucket reads and writes the bytes in object storage. It knows nothing of what they are: Postgres says that.
// It opens directories itself. A program that is to open s3:// and gs:// imports gocloud.dev's drivers for them.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"example.com/kiln/internal/readerr"
	"example.com/kiln/internal/stall"
)

var (
	// ErrUnavailable means that the bucket failed, and may work later.
	ErrUnavailable = errors.New("the bucket is unavailable")
	// ErrMissing means that the bucket answered, and has no such key.
	ErrMissing = errors.New("the bucket has no such object")
)

const stallTimeout = time.Minute

// Bucket is an open bucket. It is safe for concurrent use.
type Bucket struct {
	blobs *blob.Bucket
	// dir is set if the bucket is a directory.
	dir string
}

// Canonical returns the URL of a bucket that is given by a URL or by the path of a directory.
func Canonical(location string) (string, error) {
	if !strings.Contains(location, "://") {
		dir, err := filepath.Abs(location)
		return (&url.URL{Scheme: fileblob.Scheme, Path: dir}).String(), err
	}
	parsed, err := url.Parse(location)
	switch {
	case err != nil || !blob.DefaultURLMux().ValidBucketScheme(parsed.Scheme):
		return "", errors.New("give s3://NAME, gs://NAME or the path of a directory")
	case parsed.User != nil:
		return "", errors.New("the URL is stored in Postgres, so it cannot have a password; use the provider's variables")
	}
	return location, nil
}

// Dir returns the directory that a bucket's URL names, or "".
func Dir(location string) string {
	if parsed, err := url.Parse(location); err == nil && parsed.Scheme == fileblob.Scheme {
		return parsed.Path
	}
	return ""
}

// Open opens the bucket at a canonical URL.
func Open(ctx context.Context, location string) (_ *Bucket, err error) {
	b := &Bucket{dir: Dir(location)}
	if b.dir == "" {
		b.blobs, err = blob.OpenBucket(context.WithoutCancel(ctx), withoutChecksums(location))
	} else {
		b.blobs, err = fileblob.OpenBucket(b.dir, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return b, nil
}

// withoutChecksums turns off the optional checksums of S3, which many other servers lack. kiln checks its own digests.
func withoutChecksums(location string) string {
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "s3" {
		return location
	}
	query := parsed.Query()
	for _, name := range []string{"request_checksum_calculation", "response_checksum_validation"} {
		query.Set(name, cmp.Or(query.Get(name), "when_required"))
	}
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

// markFile tells a directory that is a bucket from the empty one that a lost mount leaves in its place.
const markFile = "kiln-bucket"

// Adopt prepares the bucket for a fleet. It can be repeated.
func (b *Bucket) Adopt() error {
	if b.dir == "" {
		return nil
	}
	if err := os.WriteFile(filepath.Join(b.dir, markFile), nil, 0o644); err != nil {
		return err
	}
	return makeDurable(b.dir, 0)
}

func (b *Bucket) checkMark() error {
	if b.dir == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(b.dir, markFile)); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// Put stores all of data under key, and returns once that would survive a crash. After an error the key has nothing.
func (b *Bucket) Put(ctx context.Context, key string, size int64, data io.Reader) error {
	if err := b.checkMark(); err != nil {
		return err
	}
	ctx, watchdog := stall.Watch(ctx, stallTimeout)
	defer watchdog.Stop()
	// S3 takes at most 10,000 parts, of at least 5 MiB.
	options := &blob.WriterOptions{ContentType: "application/octet-stream", BufferSize: int(max(8<<20, size/9000)), MaxConcurrency: 3}
	err := b.blobs.Upload(ctx, key, watchdog.Reader(data), options)
	if err == nil && b.dir != "" {
		err = errors.Join(makeDurable(filepath.Join(b.dir, key), 0o644), makeDurable(b.dir, 0))
	}
	return b.explain(ctx, err)
}

// makeDurable syncs a file, which fileblob does not. With a mode, it also lets a node that runs as another user read it.
func makeDurable(path string, mode os.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if mode != 0 {
		err = file.Chmod(mode)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Get copies the bytes under key to w. An error of w is returned as it is.
func (b *Bucket) Get(ctx context.Context, key string, w io.Writer) error {
	ctx, watchdog := stall.Watch(ctx, stallTimeout)
	defer watchdog.Stop()
	reader, err := b.blobs.NewReader(ctx, key, nil)
	if err != nil {
		return b.explain(ctx, err)
	}
	defer reader.Close()
	data := readerr.Map(watchdog.Reader(reader), func(err error) error { return b.explain(ctx, err) })
	_, err = io.CopyBuffer(struct{ io.Writer }{w}, data, make([]byte, 256<<10))
	return err
}

// Exists says whether key has bytes.
func (b *Bucket) Exists(ctx context.Context, key string) (bool, error) {
	exists, err := b.blobs.Exists(ctx, key)
	return exists, b.explain(ctx, err)
}

// Delete deletes a key, if it is there.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	if err := b.explain(ctx, b.blobs.Delete(ctx, key)); !errors.Is(err, ErrMissing) {
		return err
	}
	return nil
}

// List visits, a page at a time, the keys with a prefix that were written before a time.
func (b *Bucket) List(ctx context.Context, prefix string, before time.Time, visit func(keys []string) error) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		page, next, err := b.blobs.ListPage(ctx, token, 1000, &blob.ListOptions{Prefix: prefix})
		if err != nil {
			return b.explain(ctx, err)
		}
		var keys []string
		for _, object := range page {
			if object.ModTime.Before(before) {
				keys = append(keys, object.Key)
			}
		}
		if err := visit(keys); err != nil {
			return err
		}
		token = next
	}
	return nil
}

func (b *Bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	// A directory or a bucket that is away is not one that has lost an object.
	if gcerrors.Code(err) == gcerrors.NotFound && b.checkMark() == nil && !strings.Contains(err.Error(), "NoSuchBucket") {
		return ErrMissing
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(context.Cause(ctx), err))
}
