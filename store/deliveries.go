package store

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
)

const deliveryColumns = "id, type, url, job_id, batch_id, state, created_at, next_at, tries, history"

func scanDelivery(row pgx.CollectableRow) (d jobs.Delivery, err error) {
	var job, batch pgtype.UUID
	var next pgtype.Timestamptz
	err = row.Scan(&d.ID, &d.Type, &d.URL, &job, &batch, &d.State, &d.CreatedAt, &next, &d.Tries, &d.History)
	d.JobID, d.BatchID, d.CreatedAt, d.NextTryAt = job.String(), batch.String(), d.CreatedAt.UTC(), next.Time.UTC()
	if target, err := url.Parse(d.URL); err == nil && target.User != nil {
		d.URL = target.Redacted()
	}
	return d, err
}

// Delivery returns one of the tenant's deliveries.
func (s *Store) Delivery(ctx context.Context, tenant int32, id string) (jobs.Delivery, error) {
	return first(collect(ctx, s.pool, scanDelivery, "select "+deliveryColumns+" from deliveries where id = $2 and tenant_id + 0 = $1", tenant, toUUID(id)))
}

// DeliveryFilter picks deliveries. A zero field picks all.
type DeliveryFilter struct {
	JobID string
	// BatchID picks the batch's own event and its jobs'.
	BatchID string
	Type    jobs.WebhookType
	State   jobs.DeliveryState
}

// Deliveries lists the tenant's deliveries, newest first. next is empty after the last page.
func (s *Store) Deliveries(ctx context.Context, tenant int32, filter DeliveryFilter, page Page) (deliveries []jobs.Delivery, next string, err error) {
	before, limit, err := page.bounds()
	if err != nil {
		return nil, "", err
	}
	where, args := "tenant_id = $1 and id < $2", []any{tenant, before, limit + 1}
	// The sums keep the planner off the indexes that would be read to their ends.
	if filter.JobID != "" {
		where = "tenant_id + 0 = $1 and (id < $2) is true"
	} else if filter.BatchID != "" {
		where = "tenant_id + 0 = $1 and id < $2"
	}
	and := func(given bool, column string, value any) {
		if given {
			args = append(args, value)
			where += fmt.Sprintf(" and %s = $%d", column, len(args))
		}
	}
	and(filter.JobID != "", "job_id", toUUID(filter.JobID))
	and(filter.BatchID != "", "batch_id", toUUID(filter.BatchID))
	and(filter.Type != "", "type", toText(string(filter.Type)))
	and(filter.State != "", "state", toText(string(filter.State)))
	from := "deliveries where " + where
	if filter.JobID != "" {
		from = "(select * from " + from + " offset 0) few"
	}
	deliveries, err = collect(ctx, s.pool, scanDelivery, "select "+deliveryColumns+" from "+from+" order by id desc limit $3", args...)
	if len(deliveries) > limit {
		deliveries, next = deliveries[:limit], deliveries[limit-1].ID
	}
	return deliveries, next, err
}

// Redeliver makes one of the tenant's deliveries due now, whatever its state, with a full run of retries.
func (s *Store) Redeliver(ctx context.Context, tenant int32, actor, id string) (jobs.Delivery, error) {
	return first(collect(ctx, s.pool, scanDelivery, `
		with wanted as (
			update deliveries set state = 'pending', next_at = now(), wanted_at = now(), failures = 0, fence = fence + 1
			where id = $2 and tenant_id + 0 = $1 returning *
		),
		logged as (
			insert into audit (tenant_id, job_id, kind, actor, detail)
			select nullif(tenant_id, 0), job_id, $3, $4, json_build_object('delivery', id, 'type', type) from wanted
		)
		select `+deliveryColumns+" from wanted", tenant, toUUID(id), jobs.AuditRedelivery, actor))
}

// maxRetiredSecrets bounds the signatures in a header.
const maxRetiredSecrets = 8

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
		if secrets, err = signingSecrets(ctx, tx, tenant); len(secrets.Retired) > maxRetiredSecrets {
			return &jobs.FieldError{Field: "overlap_seconds", Problem: fmt.Sprintf(
				"%d earlier secrets still sign, which is the maximum; wait for one to expire, or end them all with an overlap of 0", maxRetiredSecrets)}
		}
		return err
	})
	return secrets, err
}
