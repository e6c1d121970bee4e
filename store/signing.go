package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

// maxRetiredSecrets bounds the signatures in a header.
const maxRetiredSecrets = 8

// WebhookSecret returns the tenant's signing secret, in the form that Standard Webhooks gives it.
func (s *Store) WebhookSecret(ctx context.Context, tenant int32) (string, error) {
	secrets, err := s.SigningSecrets(ctx, tenant)
	return secrets.Secret, err
}

// SigningSecrets returns all that the tenant's webhooks are signed with.
func (s *Store) SigningSecrets(ctx context.Context, tenant int32) (jobs.SigningSecrets, error) {
	return signingSecrets(ctx, s.pool, tenant)
}

func signingSecrets(ctx context.Context, db querier, tenant int32) (jobs.SigningSecrets, error) {
	all, err := collect(ctx, db, func(row pgx.CollectableRow) (secret jobs.RetiredSecret, err error) {
		var expires pgtype.Timestamptz
		err = row.Scan(&secret.Secret, &expires)
		secret.ExpiresAt = expires.Time.UTC()
		return secret, err
	}, `
		select 'whsec_' || encode(secret, 'base64'), expires_at from (
			select secret, expires_at from retired_webhook_secrets where tenant_id = $1 and expires_at > now()
			union all select webhook_secret, null from tenants where id = $1) secrets
		order by expires_at desc nulls first`, tenant)
	current, err := first(all, err)
	if err != nil {
		return jobs.SigningSecrets{}, err
	}
	return jobs.SigningSecrets{Secret: current.Secret, Retired: all[1:]}, nil
}

// RotateWebhookSecret gives the caller's tenant a new secret. No earlier one signs for longer than overlap from now.
func (s *Store) RotateWebhookSecret(ctx context.Context, caller Caller, overlap time.Duration) (secrets jobs.SigningSecrets, err error) {
	if overlap < 0 || overlap > jobs.MaxSecretOverlap {
		return secrets, &jobs.FieldError{Field: "overlap_seconds", Problem: fmt.Sprintf("must be from 0 to the maximum of %.0f", jobs.MaxSecretOverlap.Seconds())}
	}
	tenant, batch := caller.Tenant.ID, &pgx.Batch{}
	batch.Queue("insert into retired_webhook_secrets select id, webhook_secret, 'infinity' from tenants where id = $1 for no key update", tenant)
	batch.Queue("update retired_webhook_secrets set expires_at = least(expires_at, now() + $2) where tenant_id = $1", tenant, overlap)
	batch.Queue("delete from retired_webhook_secrets where tenant_id = $1 and expires_at <= now()", tenant)
	batch.Queue("update tenants set webhook_secret = default where id = $1", tenant)
	batch.Queue("insert into audit (tenant_id, kind, actor, detail) values ($1, $2, $3, json_build_object('overlap_seconds', $4::float8))",
		tenant, jobs.AuditSecretRotated, caller.Actor(), overlap.Seconds())
	err = s.transact(ctx, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		secrets, err = signingSecrets(ctx, tx, tenant)
		if len(secrets.Retired) > maxRetiredSecrets {
			return &jobs.FieldError{Field: "overlap_seconds", Problem: fmt.Sprintf(
				"%d earlier secrets still sign, which is the maximum; wait for one to expire, or end them all with an overlap of 0", maxRetiredSecrets)}
		}
		return err
	})
	return secrets, err
}
