package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image/registry"
)

// DefaultTenant is the name of the tenant that every database starts with.
const DefaultTenant = "default"

// Tenant is one owner of jobs, with what the operator allows it.
type Tenant struct {
	ID   int32  `json:"-"`
	Name string `json:"name"`
	// Isolation is the weakest backend that may run its jobs. The default is gvisor.
	Isolation jobs.Isolation `json:"isolation"`
	// MaxLimits are the most that its jobs may ask for. A field that is zero takes the operator's maximum.
	MaxLimits jobs.Limits `json:"max_limits"`
	// MaxQueued caps the jobs that wait, and MaxRunning those that run. Zero means no cap.
	MaxQueued  int `json:"max_queued"`
	MaxRunning int `json:"max_running"`
	// MaxSnapshots and MaxSnapshotMB are its quota of snapshots. Zero means DefaultMaxSnapshots and DefaultMaxSnapshotMB.
	MaxSnapshots  int `json:"max_snapshots"`
	MaxSnapshotMB int `json:"max_snapshot_mb"`
	// AllowRedis lets whoever can write to Redis submit as this tenant.
	AllowRedis bool `json:"allow_redis"`
	// DenyRoot refuses its jobs that name any user but the default one.
	DenyRoot bool `json:"deny_root"`
	// NetworkAllow bounds the allowlists of its jobs.
	NetworkAllow []string `json:"network_allow"`
	// RegistryAllow narrows the registries that the operator allows. Nil leaves all of them.
	RegistryAllow []string  `json:"registry_allow,omitzero"`
	CreatedAt     time.Time `json:"created_at"`
}

const tenantColumns = "t.id, t.name, t.isolation, t.max_limits, t.max_queued, t.max_running, t.allow_redis, t.deny_root, t.network_allow, t.created_at, " +
	"t.max_snapshots, t.max_snapshot_mb, t.registry_allow"

func (t *Tenant) fields() []any {
	return []any{
		&t.ID, &t.Name, &t.Isolation, &t.MaxLimits, &t.MaxQueued, &t.MaxRunning, &t.AllowRedis, &t.DenyRoot, &t.NetworkAllow, &t.CreatedAt,
		&t.MaxSnapshots, &t.MaxSnapshotMB, &t.RegistryAllow,
	}
}

func scanTenant(row pgx.CollectableRow) (tenant Tenant, err error) {
	err = row.Scan(tenant.fields()...)
	return tenant, err
}

var tenantNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (t *Tenant) check() error {
	t.Isolation = cmp.Or(t.Isolation, jobs.IsolationGVisor)
	switch {
	case !tenantNamePattern.MatchString(t.Name):
		return &jobs.FieldError{Field: "name", Problem: "must be 1 to 63 letters, digits, dots, hyphens or underscores, and start with a letter or digit"}
	case !slices.Contains(jobs.Isolations, t.Isolation):
		return &jobs.FieldError{Field: "isolation", Problem: "must be docker, gvisor or firecracker"}
	case t.MaxQueued < 0 || t.MaxQueued > math.MaxInt32:
		return &jobs.FieldError{Field: "max_queued", Problem: "must be a number of jobs, or 0 for no cap"}
	case t.MaxRunning < 0 || t.MaxRunning > math.MaxInt32:
		return &jobs.FieldError{Field: "max_running", Problem: "must be a number of jobs, or 0 for no cap"}
	case t.MaxSnapshots < 0 || t.MaxSnapshots > math.MaxInt32:
		return &jobs.FieldError{Field: "max_snapshots", Problem: "must be a number of snapshots, or 0 for the default"}
	case t.MaxSnapshotMB < 0 || t.MaxSnapshotMB > math.MaxInt32:
		return &jobs.FieldError{Field: "max_snapshot_mb", Problem: "must be a number of MiB, or 0 for the default"}
	}
	if _, err := egress.ParseAllowlist(t.NetworkAllow); err != nil {
		return &jobs.FieldError{Field: "network_allow", Problem: err.Error()}
	}
	if _, err := registry.ParseAllowlist(t.RegistryAllow); err != nil {
		return &jobs.FieldError{Field: "registry_allow", Problem: err.Error()}
	}
	t.NetworkAllow = append([]string{}, t.NetworkAllow...) // Never null.
	_, err := t.MaxLimits.Resolve(t.MaxLimits)
	return err
}

// CreateTenant adds a tenant. Its error may be ErrExists or a *jobs.FieldError.
func (s *Store) CreateTenant(ctx context.Context, t Tenant) (Tenant, error) {
	if err := t.check(); err != nil {
		return Tenant{}, err
	}
	created, err := first(collect(ctx, s.pool, scanTenant, `
		insert into tenants as t (name, isolation, max_limits, max_queued, max_running, allow_redis, network_allow, deny_root, max_snapshots, max_snapshot_mb, registry_allow)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) returning `+tenantColumns,
		t.Name, t.Isolation, t.MaxLimits, t.MaxQueued, t.MaxRunning, t.AllowRedis, t.NetworkAllow, t.DenyRoot, t.MaxSnapshots, t.MaxSnapshotMB, t.RegistryAllow))
	if errorCode(err) == uniqueViolation {
		return Tenant{}, fmt.Errorf("tenant %q %w", t.Name, ErrExists)
	}
	return created, err
}

// ChangeTenant changes a tenant's settings, one caller at a time. Jobs already admitted keep their limits.
func (s *Store) ChangeTenant(ctx context.Context, name string, change func(*Tenant)) (t Tenant, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		t, err = first(collect(ctx, tx, scanTenant, "select "+tenantColumns+" from tenants t where name = $1 for no key update", toText(name)))
		if err != nil {
			return err
		}
		change(&t)
		if err := t.check(); err != nil {
			return err
		}
		t, err = first(collect(ctx, tx, scanTenant, `
			update tenants t set isolation = $2, max_limits = $3, max_queued = $4, max_running = $5, allow_redis = $6, network_allow = $7, deny_root = $8,
				max_snapshots = $9, max_snapshot_mb = $10, registry_allow = $11
			where name = $1 returning `+tenantColumns,
			name, t.Isolation, t.MaxLimits, t.MaxQueued, t.MaxRunning, t.AllowRedis, t.NetworkAllow, t.DenyRoot, t.MaxSnapshots, t.MaxSnapshotMB, t.RegistryAllow))
		return err
	})
	return t, err
}

// Tenant returns the tenant of that name.
func (s *Store) Tenant(ctx context.Context, name string) (Tenant, error) {
	return first(collect(ctx, s.pool, scanTenant, "select "+tenantColumns+" from tenants t where name = $1", toText(name)))
}

// TenantByID returns the tenant with that id.
func (s *Store) TenantByID(ctx context.Context, id int32) (Tenant, error) {
	return first(collect(ctx, s.pool, scanTenant, "select "+tenantColumns+" from tenants t where id = $1", id))
}

// Tenants returns all tenants, by name.
func (s *Store) Tenants(ctx context.Context) ([]Tenant, error) {
	return collect(ctx, s.pool, scanTenant, "select "+tenantColumns+" from tenants t order by name")
}

// Usage sums the tenant's jobs that finished on or after the day of since, in UTC. The zero time means all.
func (s *Store) Usage(ctx context.Context, tenant int32, since time.Time) (jobs.UsageTotals, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[jobs.UsageTotals], `
		select coalesce(sum(jobs), 0)::bigint, coalesce(sum(wall_ms), 0)::bigint, coalesce(sum(cpu_ms), 0)::bigint
		from usage where tenant_id = $1 and day >= $2::date`, tenant, since.UTC()))
}
