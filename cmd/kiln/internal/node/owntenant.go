package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// ownTenant is the credentials of a private stack's default tenant.
type ownTenant struct{ token, webhookSecret string }

// setUpOwnTenant lets the default tenant use the backend, and returns its credentials. It keeps its state in dir.
func setUpOwnTenant(ctx context.Context, db *store.Store, dir string, backend jobs.Isolation) (own ownTenant, err error) {
	tenant, err := db.Tenant(ctx, store.DefaultTenant)
	if err != nil {
		return own, err
	}
	if err := fitFloor(ctx, db, tenant, filepath.Join(dir, "floor-lowered"), backend); err != nil {
		return own, err
	}
	own.token, err = loadOrCreateToken(ctx, db, tenant, filepath.Join(dir, "token"))
	if err != nil {
		return own, err
	}
	own.webhookSecret, err = db.WebhookSecret(ctx, tenant.ID)
	return own, err
}

// fitFloor lowers the tenant's floor for the docker backend, and raises it again
// for a stronger one. The marker file has the earlier floor, and exists only if
// kiln lowered it: a floor that the operator lowered stays as it is.
func fitFloor(ctx context.Context, db *store.Store, tenant store.Tenant, marker string, backend jobs.Isolation) error {
	setFloor := func(floor jobs.Isolation) error {
		_, err := db.ChangeTenant(ctx, tenant.Name, func(tenant *store.Tenant) { tenant.Isolation = floor })
		return err
	}
	_, err := os.Stat(marker)
	switch lowered := err == nil; {
	case backend == jobs.IsolationDocker && tenant.Isolation != backend:
		if err := writePrivately(marker, string(tenant.Isolation)); err != nil {
			return err
		}
		return setFloor(backend)
	case backend == jobs.IsolationDocker || !lowered:
		return nil
	case tenant.Isolation == jobs.IsolationDocker:
		before, err := os.ReadFile(marker)
		if err != nil {
			return err
		}
		if err := setFloor(jobs.Isolation(before)); err != nil {
			return err
		}
	}
	return os.Remove(marker)
}

// loadOrCreateToken returns the token in file, or a new one if that has been revoked.
func loadOrCreateToken(ctx context.Context, db *store.Store, tenant store.Tenant, file string) (string, error) {
	saved, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, err := db.Authenticate(ctx, string(saved)); !errors.Is(err, store.ErrNotFound) {
		return string(saved), err
	}
	_, token, err := db.CreateKey(ctx, tenant.ID, "kiln up", []store.Scope{store.ScopeAdmin})
	if err != nil {
		return "", err
	}
	return token, writePrivately(file, token)
}

// loadOrCreateSecretKeys returns the keyring in file, and makes one if there is none.
func loadOrCreateSecretKeys(file string) (string, error) {
	saved, err := os.ReadFile(file)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(saved)), err
	}
	key := secrets.NewKey()
	return key, writePrivately(file, key)
}

// allowAnyNetwork lets the default tenant's jobs name any host. Workers still deny private addresses.
func allowAnyNetwork(ctx context.Context, db *store.Store) error {
	_, err := db.ChangeTenant(ctx, store.DefaultTenant, func(tenant *store.Tenant) { tenant.NetworkAllow = []string{"*", "0.0.0.0/0", "::/0"} })
	return err
}

// writePrivately writes a file of mode 0600 atomically.
func writePrivately(path, text string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
