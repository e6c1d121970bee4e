package node

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
	"example.com/kiln/store/bucket"
)

// storageFlags say where a fleet keeps large things, and where it may pull images from. Postgres passes both on to the nodes that are not told.
type storageFlags struct {
	bucket        string
	registryAllow []string
	// ownBucket is the directory that `kiln up` uses unless it is given another bucket.
	ownBucket string
}

// noBucket is the value of --bucket that keeps `kiln up` from making its own.
const noBucket = "none"

func (f *storageFlags) addBucketFlag(flags *pflag.FlagSet, usual string) {
	flags.StringVar(&f.bucket, "bucket", "", "the fleet's object storage, as s3://NAME, gs://NAME or the `URL` or path of a directory (default "+usual+")")
}

func (f *storageFlags) addRegistryFlag(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.registryAllow, "registry-allow", nil, "let jobs' images come from `HOST[:PORT][/PREFIX]`; repeat it, or use commas")
}

// check refuses flags that are malformed, before anything is started.
func (f *storageFlags) check() error {
	if _, err := registry.ParseAllowlist(f.registryAllow); err != nil {
		return exit.BadInput(fmt.Errorf("--registry-allow: %w", err))
	}
	if _, err := bucket.Canonical(f.bucket); err != nil {
		return exit.BadInput(fmt.Errorf("--bucket: %w", err))
	}
	return nil
}

// record stores the flags in Postgres. Only a node that serves the API has a say in the registries.
func (f *storageFlags) record(ctx context.Context, db *store.Store, servesAPI bool) error {
	if servesAPI {
		if err := db.SetRegistryAllow(ctx, f.registryAllow); err != nil {
			return err
		}
	}
	current, err := db.BucketURL(ctx)
	if err != nil {
		return err
	}
	location := f.bucket
	switch _, noOwn := os.Stat(f.ownBucket); {
	case location == noBucket && current != "":
		return exit.BadInput(fmt.Errorf("--bucket is %s, but this fleet keeps objects in %s", noBucket, current))
	// The data directory may have been moved or copied since it was last used.
	case location == "" && f.ownBucket != "" && (current == "" || noOwn == nil && bucket.Dir(current) != ""):
		location = f.ownBucket
	case location == "" || location == noBucket:
		return nil
	}
	url, err := bucket.Canonical(location)
	if dir := bucket.Dir(url); err == nil && dir != "" && url != current {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = db.SetBucket(ctx, url)
	}
	if err != nil {
		return fmt.Errorf("the bucket %s: %w", location, err)
	}
	return nil
}
