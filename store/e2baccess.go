package store

import (
	"context"
	"crypto/rand"

	"github.com/jackc/pgx/v5"
)

// E2BTokens open one sandbox, in the name of one key. Access opens all of it, and Traffic its ports.
type E2BTokens struct{ Access, Traffic string }

// IssueE2BTokens returns the caller's tokens for a sandbox of its tenant's. They are made on the first call.
func (s *Store) IssueE2BTokens(ctx context.Context, caller Caller, id string) (E2BTokens, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[E2BTokens], `
		insert into e2b_tokens select id, $3, $4, $5 from e2b_sandboxes where id = $2 and tenant_id = $1 for key share
		on conflict (sandbox_id, key_id) do update set key_id = excluded.key_id returning access, traffic`,
		caller.Tenant.ID, toUUID(id), caller.Key.ID, rand.Text(), rand.Text()))
}

// E2BAccess is a sandbox, and the key in whose name it is reached. That may have been revoked.
type E2BAccess struct {
	Sandbox E2BSandbox
	Caller  Caller
}

const (
	e2bAccessColumns = e2bColumns + ", " + tenantColumns + ", " + keyColumns
	e2bByToken       = "select " + e2bAccessColumns + ` from e2b_tokens g join e2b_sandboxes s on s.id = g.sandbox_id
		join api_keys k on k.id = g.key_id join tenants t on t.id = s.tenant_id where ` + e2bAlive
)

func scanE2BAccess(row pgx.CollectableRow) (access E2BAccess, err error) {
	err = row.Scan(append(append(access.Sandbox.fields(), access.Caller.Tenant.fields()...), access.Caller.Key.fields()...)...)
	return access, err
}

// E2BAccessByToken returns a sandbox if one of the tokens is right for it. Hashes are compared, so the time tells nothing.
func (s *Store) E2BAccessByToken(ctx context.Context, id string, tokens E2BTokens) (E2BAccess, error) {
	return first(collect(ctx, s.pool, scanE2BAccess, e2bByToken+" and s.id = $1 and (sha256(g.access::bytea) = $2 or sha256(g.traffic::bytea) = $3)",
		toUUID(id), hashOf(tokens.Access), hashOf(tokens.Traffic)))
}

// E2BAccessBySignature returns the sandbox whose access token, between two texts, has that SHA-256.
// Without the sandbox's id it tries every token, so the caller must bound how often it asks.
func (s *Store) E2BAccessBySignature(ctx context.Context, id, before, after string, hash []byte) (E2BAccess, error) {
	return first(collect(ctx, s.pool, scanE2BAccess, e2bByToken+" and ($1 or g.sandbox_id = $2) and sha256($3::bytea || g.access::bytea || $4::bytea) = $5",
		id == "", toUUID(id), toBytes(before), toBytes(after), hash))
}

// E2BAccessAsCreator returns a sandbox of any tenant's, with the key that created it.
func (s *Store) E2BAccessAsCreator(ctx context.Context, id string) (E2BAccess, error) {
	return first(collect(ctx, s.pool, scanE2BAccess, "select "+e2bAccessColumns+` from e2b_sandboxes s
		join api_keys k on k.id = s.key_id join tenants t on t.id = s.tenant_id where s.id = $1 and `+e2bAlive, toUUID(id)))
}

// IsRevoked says whether a key has been revoked.
func (s *Store) IsRevoked(ctx context.Context, key Key) (bool, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[bool], "select revoked_at is not null from api_keys where id = $1", key.ID))
}

// E2BStillRuns says whether the sandbox runs in the same held sandbox, and has not begun to pause.
func (s *Store) E2BStillRuns(ctx context.Context, box E2BSandbox) (bool, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[bool],
		"select exists (select from e2b_sandboxes where id = $1 and held_id = $2 and phase = 'running')", toUUID(box.ID), toUUID(box.HeldID)))
}
