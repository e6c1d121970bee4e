package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// FindTenant returns the tenant with that name. An unknown name is bad input.
func FindTenant(ctx context.Context, db *store.Store, name string) (store.Tenant, error) {
	tenant, err := db.Tenant(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		err = exit.BadInput(fmt.Errorf("there is no tenant %q; `kiln tenant list` shows them", name))
	}
	return tenant, err
}

// FindTenants returns the tenants with those names, or every tenant if no name is given.
func FindTenants(ctx context.Context, db *store.Store, names []string) ([]store.Tenant, error) {
	if len(names) == 0 {
		return db.Tenants(ctx)
	}
	var tenants []store.Tenant
	for _, name := range names {
		tenant, err := FindTenant(ctx, db, name)
		if err != nil {
			return nil, err
		}
		tenants = append(tenants, tenant)
	}
	return tenants, nil
}

// TenantSettings is the flags that set a tenant's limits and rights.
type TenantSettings struct {
	// ResetLimits makes Update drop the tenant's maximum limits before it sets those that are given.
	ResetLimits bool
	settings    store.Tenant
}

// AddFlags adds a flag for each setting.
func (s *TenantSettings) AddFlags(flags *pflag.FlagSet) {
	flags.Var(cliflag.OneOf(&s.settings.Isolation, "", jobs.Isolations...), "isolation", "the weakest backend for its jobs: docker, gvisor (at first) or firecracker")
	flags.IntVar(&s.settings.MaxQueued, "max-queued", 0, "the most jobs that may wait; 0 for no cap")
	flags.IntVar(&s.settings.MaxRunning, "max-running", 0, "the most jobs that may run at once; 0 for no cap")
	flags.IntVar(&s.settings.MaxSnapshots, "max-snapshots", 0, fmt.Sprintf("the most snapshots that it may have; 0 for the default of %d", store.DefaultMaxSnapshots))
	flags.IntVar(&s.settings.MaxSnapshotMB, "max-snapshot-mb", 0, fmt.Sprintf("the most MiB that its snapshots may take; 0 for the default of %d", store.DefaultMaxSnapshotMB))
	flags.BoolVar(&s.settings.AllowRedis, "allow-redis", false, "let whoever can write to Redis submit as this tenant")
	flags.BoolVar(&s.settings.DenyRoot, "deny-root", false, "refuse its jobs that ask for root, or for any user but the default one")
	flags.StringSliceVar(&s.settings.NetworkAllow, "network-allow", nil, "all the `HOSTS` that its jobs may ask to reach, such as *.example.com:443")
	flags.StringSliceVar(&s.settings.RegistryAllow, "registry-allow", nil, "the `REGISTRIES` that its images may come from, within the fleet's: HOST[:PORT][/PREFIX], none, or all (at first)")
	cliflag.AddLimits(flags, &s.settings.MaxLimits, "max-", "the most that its jobs may ask for as limits.%s")
}

// registryAllow returns the flag's value as a tenant has it. No registry can be called all or none, since a host has a dot or a port.
func (s *TenantSettings) registryAllow() []string {
	switch strings.Join(s.settings.RegistryAllow, ",") {
	case "all":
		return nil
	case "none":
		return []string{}
	}
	return s.settings.RegistryAllow
}

// Create adds a tenant with the settings.
func (s *TenantSettings) Create(ctx context.Context, db *store.Store, name string) (store.Tenant, error) {
	s.settings.Name, s.settings.RegistryAllow = name, s.registryAllow()
	tenant, err := db.CreateTenant(ctx, s.settings)
	if errors.Is(err, store.ErrExists) {
		err = exit.BadInput(err)
	}
	return tenant, err
}

// Update changes those of a tenant's settings whose flags were given.
func (s *TenantSettings) Update(ctx context.Context, db *store.Store, name string, flags *pflag.FlagSet) (store.Tenant, error) {
	if _, err := FindTenant(ctx, db, name); err != nil {
		return store.Tenant{}, err
	}
	return db.ChangeTenant(ctx, name, func(tenant *store.Tenant) { s.apply(flags, tenant) })
}

func (s *TenantSettings) apply(flags *pflag.FlagSet, tenant *store.Tenant) {
	if flags.Changed("isolation") {
		tenant.Isolation = s.settings.Isolation
	}
	if flags.Changed("max-queued") {
		tenant.MaxQueued = s.settings.MaxQueued
	}
	if flags.Changed("max-running") {
		tenant.MaxRunning = s.settings.MaxRunning
	}
	if flags.Changed("max-snapshots") {
		tenant.MaxSnapshots = s.settings.MaxSnapshots
	}
	if flags.Changed("max-snapshot-mb") {
		tenant.MaxSnapshotMB = s.settings.MaxSnapshotMB
	}
	if flags.Changed("allow-redis") {
		tenant.AllowRedis = s.settings.AllowRedis
	}
	if flags.Changed("deny-root") {
		tenant.DenyRoot = s.settings.DenyRoot
	}
	if flags.Changed("network-allow") {
		tenant.NetworkAllow = s.settings.NetworkAllow
	}
	if flags.Changed("registry-allow") {
		tenant.RegistryAllow = s.registryAllow()
	}
	if s.ResetLimits {
		tenant.MaxLimits = jobs.Limits{}
	}
	tenant.MaxLimits = s.settings.MaxLimits.Over(tenant.MaxLimits)
}

// Keys returns the keys of the named tenants, or of every tenant if none is named.
func Keys(ctx context.Context, db *store.Store, tenantNames []string) ([]store.Key, error) {
	tenants, err := FindTenants(ctx, db, tenantNames)
	if err != nil {
		return nil, err
	}
	var all []store.Key
	for _, tenant := range tenants {
		keys, err := db.Keys(ctx, tenant.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

// RevokeKey revokes the key with that id, if it belongs to one of the named tenants or none is named.
func RevokeKey(ctx context.Context, db *store.Store, tenantNames []string, id string) (store.Key, error) {
	tenants, err := FindTenants(ctx, db, tenantNames)
	if err != nil {
		return store.Key{}, err
	}
	for _, tenant := range tenants {
		key, err := db.RevokeKey(ctx, tenant.ID, id)
		if !errors.Is(err, store.ErrNotFound) {
			return key, err
		}
	}
	// The user may have given a token by mistake, so the message does not repeat the id.
	return store.Key{}, exit.BadInput(errors.New("no key has that id; `kiln key list` shows the ids"))
}
