package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// Scope is something that a key may do.
type Scope string

// The scopes. ScopeAdmin includes the others.
const (
	ScopeSubmit Scope = "submit"
	ScopeRead   Scope = "read"
	ScopeAdmin  Scope = "admin"
)

// Key describes an API key. Its token is stored only as a hash.
type Key struct {
	ID        string     `json:"id"`
	Tenant    string     `json:"tenant"`
	Name      string     `json:"name"`
	Scopes    []Scope    `json:"scopes"`
	CreatedAt time.Time  `json:"created_at"`
	RevokedAt *time.Time `json:"revoked_at,omitzero"`
}

// Allows says whether the key has the scope.
func (k Key) Allows(scope Scope) bool {
	return slices.Contains(k.Scopes, scope) || slices.Contains(k.Scopes, ScopeAdmin)
}

// Caller is the tenant and the key behind a request.
type Caller struct {
	Tenant Tenant
	// Key is zero for a producer in Redis.
	Key Key
}

// IsOperator says whether the key is an admin key of the default tenant, as that of `kiln up` is.
func (c Caller) IsOperator() bool { return c.Tenant.Name == DefaultTenant && c.Key.Allows(ScopeAdmin) }

// Actor names the caller in the audit log.
func (c Caller) Actor() string {
	if c.Key.ID == "" {
		return "redis"
	}
	return "key:" + c.Key.ID
}

const keyColumns = "k.id, t.name, k.name, k.scopes, k.created_at, k.revoked_at"

func (k *Key) fields() []any {
	return []any{&k.ID, &k.Tenant, &k.Name, &k.Scopes, &k.CreatedAt, &k.RevokedAt}
}

func scanKey(row pgx.CollectableRow) (key Key, err error) {
	err = row.Scan(key.fields()...)
	return key, err
}

// hashOf returns the SHA-256 of text. That is enough for a token, which has 128 random bits and so needs no salt or stretching.
func hashOf(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// CreateKey adds a key to the tenant, and returns its token. The token cannot be read again later.
func (s *Store) CreateKey(ctx context.Context, tenant int32, name string, scopes []Scope) (key Key, token string, err error) {
	if len(scopes) == 0 {
		return Key{}, "", &jobs.FieldError{Field: "scopes", Problem: "is empty; give one or more of submit, read and admin"}
	}
	for _, scope := range scopes {
		if scope != ScopeSubmit && scope != ScopeRead && scope != ScopeAdmin {
			return Key{}, "", &jobs.FieldError{Field: "scopes", Problem: fmt.Sprintf("%q is not one of submit, read and admin", scope)}
		}
	}
	id := strings.ToLower(rand.Text()[:10])
	token = "kiln_" + id + "_" + strings.ToLower(rand.Text())
	key, err = first(collect(ctx, s.pool, scanKey, `
		with k as (insert into api_keys (id, tenant_id, name, hash, scopes) values ($1, $2, $3, $4, $5) returning *)
		select `+keyColumns+` from k join tenants t on t.id = k.tenant_id`,
		id, tenant, toText(name), hashOf(token), scopes))
	if err != nil {
		return Key{}, "", err
	}
	return key, token, nil
}

// Keys returns the tenant's keys, revoked ones too, oldest first.
func (s *Store) Keys(ctx context.Context, tenant int32) ([]Key, error) {
	return collect(ctx, s.pool, scanKey, `
		select `+keyColumns+` from api_keys k join tenants t on t.id = k.tenant_id
		where t.id = $1 order by k.created_at`, tenant)
}

// RevokeKey ends one of the tenant's keys, on every node at once. It can be repeated.
func (s *Store) RevokeKey(ctx context.Context, tenant int32, id string) (Key, error) {
	return first(collect(ctx, s.pool, scanKey, `
		update api_keys k set revoked_at = coalesce(revoked_at, now()) from tenants t
		where k.id = $2 and k.tenant_id = $1 and t.id = $1 returning `+keyColumns, tenant, toText(id)))
}

// Authenticate returns the owner of a token, or ErrNotFound if it is unknown or revoked.
func (s *Store) Authenticate(ctx context.Context, token string) (Caller, error) {
	scan := func(row pgx.CollectableRow) (caller Caller, err error) {
		err = row.Scan(append(caller.Tenant.fields(), caller.Key.fields()...)...)
		return caller, err
	}
	return first(collect(ctx, s.pool, scan, `
		select `+tenantColumns+`, `+keyColumns+` from api_keys k join tenants t on t.id = k.tenant_id
		where k.hash = $1 and k.revoked_at is null`, hashOf(token)))
}
