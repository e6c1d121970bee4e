// Package registries opens registries for tenants, by the rules and the logins that Postgres has.
package registries

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// Access is a node's way to registries. It is safe for concurrent use.
// An error that is the tenant's own is a *registry.RefusedError.
type Access struct {
	Store   *store.Store
	Secrets secrets.Keyring

	mu     sync.Mutex
	policy registry.Policy
	client *registry.Client
}

// Close closes the idle connections.
func (a *Access) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.client != nil {
		a.client.Close()
	}
}

// current returns the operator's rules, and a client that obeys them.
func (a *Access) current(ctx context.Context) (registry.Allowlist, *registry.Client, error) {
	rules, err := a.Store.RegistryAllow(ctx)
	if err != nil {
		return nil, nil, err
	}
	ranges, err := a.Store.WebhookRanges(ctx)
	if err != nil {
		return nil, nil, err
	}
	allow, err := registry.ParseAllowlist(rules)
	if err != nil {
		return nil, nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if policy := (registry.Policy{Allow: allow, Others: egress.AddressPolicy{Private: ranges}}); a.client == nil || !reflect.DeepEqual(policy, a.policy) {
		a.policy, a.client = policy, registry.NewClient(policy)
	}
	return allow, a.client, nil
}

// ErrNotAllowed is in the error for a reference that the rules do not cover.
var ErrNotAllowed = errors.New("is not allowed")

func notAllowed(format string, args ...any) error {
	return fmt.Errorf("%w%.0w", &registry.RefusedError{Reason: fmt.Sprintf(format, args...)}, ErrNotAllowed)
}

var errNoKey = errors.New("was encrypted with a key that this node lacks")

// Open returns the repository of a reference as the tenant sees it, if the tenant may pull from there.
func (a *Access) Open(ctx context.Context, tenant store.Tenant, ref registry.Reference) (*registry.Repository, error) {
	allow, client, err := a.current(ctx)
	if err != nil {
		return nil, err
	}
	own, err := registry.ParseAllowlist(tenant.RegistryAllow)
	switch {
	case err != nil:
		return nil, err
	case !allow.Allows(ref):
		return nil, notAllowed("%s is not in a registry that this fleet allows; the operator allows one with --registry-allow on `kiln serve` or `kiln up`", ref.Repository())
	case tenant.RegistryAllow != nil && !own.Allows(ref):
		return nil, notAllowed("%s is not in a registry that this tenant is allowed; the operator sets those with `kiln tenant update %s --registry-allow`", ref.Repository(), tenant.Name)
	}
	login, err := a.Store.RegistryLogin(ctx, tenant.ID, ref.Registry)
	if err != nil || login.Password == "" {
		return client.Repository(ref, registry.Login{}), err
	}
	opened, err := a.Secrets.OpenAll(tenant.Name, map[string]string{secretName(ref.Registry): login.Password})
	if err != nil {
		return nil, fmt.Errorf("the login for %s %w", ref.Registry, errNoKey)
	}
	return client.Repository(ref, registry.Login{Username: login.Username, Password: opened[secretName(ref.Registry)]}), nil
}

// secretName binds a password to its registry. No job's secret can have this name.
func secretName(host string) string { return "registry=" + host }

const maxLoginBytes = 16 << 10

// SetLogin stores the caller's login for a registry that the operator allows. Its error may be a *jobs.FieldError.
func (a *Access) SetLogin(ctx context.Context, caller store.Caller, login jobs.RegistryLogin) (jobs.RegistryLogin, error) {
	allow, _, err := a.current(ctx)
	if err != nil {
		return jobs.RegistryLogin{}, err
	}
	login.Registry, err = registry.ParseRegistry(login.Registry)
	switch {
	case err != nil:
		return jobs.RegistryLogin{}, &jobs.FieldError{Field: "registry", Problem: err.Error()}
	case !allow.Names(login.Registry):
		return jobs.RegistryLogin{}, &jobs.FieldError{Field: "registry", Problem: "is not one that this fleet allows; the operator allows one with --registry-allow"}
	case login.Username == "" || strings.Contains(login.Username, ":") || len(login.Username) > maxLoginBytes:
		return jobs.RegistryLogin{}, &jobs.FieldError{Field: "username", Problem: fmt.Sprintf("must have 1 to %d bytes, and no colon", maxLoginBytes)}
	case login.Password == "" || len(login.Password) > maxLoginBytes:
		return jobs.RegistryLogin{}, &jobs.FieldError{Field: "password", Problem: fmt.Sprintf("must have 1 to %d bytes", maxLoginBytes)}
	}
	sealed, err := a.Secrets.SealAll(caller.Tenant.Name, map[string]string{secretName(login.Registry): login.Password})
	if err != nil {
		return jobs.RegistryLogin{}, err
	}
	login.Password = sealed[secretName(login.Registry)]
	return a.Store.SetRegistryLogin(ctx, caller, login)
}

// Resolve returns the image that a reference names now, and records that the tenant may pull it.
// The registry is asked unless the reference has a digest which it has shown to this very tenant before.
func (a *Access) Resolve(ctx context.Context, tenant store.Tenant, ref registry.Reference) (store.Image, error) {
	repository, err := a.Open(ctx, tenant, ref)
	if errors.Is(err, errNoKey) {
		err = &registry.RefusedError{Reason: err.Error() + "; log in again"}
	}
	if err == nil && ref.Digest == "" {
		ref.Digest, err = repository.Resolve(ctx, ref.Tag)
		err = unreachable(err)
	}
	if err != nil {
		return store.Image{}, err
	}
	id := store.ImageID(tenant.ID, ref.Repository(), ref.Digest)
	if known, err := a.Store.UseImage(ctx, id); !errors.Is(err, store.ErrNotFound) {
		return known, err
	}
	found, err := repository.Image(ctx, ref.Digest)
	if err != nil {
		return store.Image{}, unreachable(err)
	}
	manifest, err := manifestOf(found)
	if err != nil {
		return store.Image{}, err
	}
	image := store.Image{ID: id, Tenant: tenant.ID, Source: ref.Repository(), Digest: ref.Digest, Manifest: manifest}
	return image, a.Store.AddPulledImage(ctx, image)
}

// UnreachableError says that Resolve failed because of the registry, and may work later.
type UnreachableError struct{ Cause error }

func (e *UnreachableError) Error() string { return e.Cause.Error() }
func (e *UnreachableError) Unwrap() error { return e.Cause }

func unreachable(err error) error {
	if err == nil || errors.As(err, new(*registry.RefusedError)) {
		return err
	}
	return &UnreachableError{Cause: err}
}

// maxConfigBytes bounds the part of a configuration that is kept.
const maxConfigBytes = 256 << 10

func manifestOf(found registry.Image) (store.ImageManifest, error) {
	config := found.Config
	// A bare NAME means to unset it, and it is not set.
	env := slices.DeleteFunc(config.Env, func(setting string) bool { return strings.Index(setting, "=") < 1 })
	text := strings.Join(slices.Concat(env, config.Shell, []string{config.User, config.WorkingDir}), "")
	switch {
	case len(found.Layers) == 0 || len(found.Layers) > layer.MaxLayers:
		return store.ImageManifest{}, &registry.RefusedError{Reason: fmt.Sprintf("it has %d layers, and may have 1 to %d", len(found.Layers), layer.MaxLayers)}
	case len(text) > maxConfigBytes || strings.Contains(text, "\x00"):
		return store.ImageManifest{}, &registry.RefusedError{Reason: fmt.Sprintf("its environment has a NUL, or is larger than the maximum of %d KiB", maxConfigBytes>>10)}
	}
	manifest := store.ImageManifest{
		ImageConfig: jobs.ImageConfig{Env: env, User: config.User, Workdir: config.WorkingDir, Shell: config.Shell},
		InRegistry:  true, HasTriggers: len(config.OnBuild) > 0,
	}
	for _, blob := range found.Layers {
		manifest.Layers = append(manifest.Layers, store.ImageLayer{Digest: blob.Digest.String(), Size: blob.Size})
	}
	return manifest, nil
}
