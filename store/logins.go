package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// RegistryLogin returns the tenant's login for a registry, with its password still sealed. The zero value is no login.
func (s *Store) RegistryLogin(ctx context.Context, tenant int32, registry string) (jobs.RegistryLogin, error) {
	login, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[jobs.RegistryLogin],
		"select registry, username, password, created_at from registry_logins where tenant_id = $1 and registry = $2", tenant, registry))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return login, err
}

const loginColumns = "registry, username, '', created_at"

// RegistryLogins lists the tenant's logins, without their passwords.
func (s *Store) RegistryLogins(ctx context.Context, tenant int32) ([]jobs.RegistryLogin, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[jobs.RegistryLogin], "select "+loginColumns+" from registry_logins where tenant_id = $1 order by registry", tenant)
}

// SetRegistryLogin stores a login whose password is sealed, in place of any for its registry, and returns it without the password.
func (s *Store) SetRegistryLogin(ctx context.Context, caller Caller, login jobs.RegistryLogin) (jobs.RegistryLogin, error) {
	return s.changeLogin(ctx, caller, jobs.AuditLoginSet, login.Registry, `
		insert into registry_logins (tenant_id, registry, username, password) values ($1, $2, $5, $6)
		on conflict (tenant_id, registry) do update set username = $5, password = $6, created_at = now()`, toText(login.Username), login.Password)
}

// DeleteRegistryLogin deletes one of the caller's logins, and returns it without the password.
func (s *Store) DeleteRegistryLogin(ctx context.Context, caller Caller, registry string) (jobs.RegistryLogin, error) {
	return s.changeLogin(ctx, caller, jobs.AuditLoginDeleted, registry, "delete from registry_logins where tenant_id = $1 and registry = $2")
}

// changeLogin audits a statement whose parameters are the tenant, the registry, and args from $5 on.
func (s *Store) changeLogin(ctx context.Context, caller Caller, kind jobs.AuditKind, registry, statement string, args ...any) (jobs.RegistryLogin, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[jobs.RegistryLogin], fmt.Sprintf(`
		with changed as (%s returning *),
		logged as (insert into audit (tenant_id, kind, actor, detail) select $1, $3, $4, json_build_object('registry', registry) from changed)
		select %s from changed`, statement, loginColumns), append([]any{caller.Tenant.ID, toText(registry), kind, caller.Actor()}, args...)...))
}
