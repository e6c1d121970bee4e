package store

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/jobs"
	"example.com/kiln/store/metrics"
)

// Operator takes the place of a tenant's id in rows that belong to the operator, such as the deliveries of alerts.
const Operator int32 = 0

// maxHistory is how many tries a delivery remembers.
const maxHistory = 50

// Receiver identifies a tenant's webhook endpoint: an origin and a hash of the path. Two paths may share a receiver.
type Receiver struct {
	ID       int64
	TenantID int32
}

// Origin is the same for all of a tenant's receivers at one scheme, host and port.
func (r Receiver) Origin() int64 { return r.ID >> 6 }

// DueReceivers returns the receivers that have a delivery due, alternating between tenants, with at most mostOfTenant
// for each. It reads one index entry for each receiver, so the backlog of a dead one costs the others nothing.
func (s *Store) DueReceivers(ctx context.Context, mostOfTenant int) ([]Receiver, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[Receiver], `
		with recursive heads as (
			(select receiver, tenant_id, next_at from deliveries where next_at is not null order by receiver, next_at limit 1)
			union all
			select following.* from heads, lateral (
				select receiver, tenant_id, next_at from deliveries
				where next_at is not null and receiver > heads.receiver order by receiver, next_at limit 1) following
		)
		select receiver, tenant_id
		from (select *, row_number() over (partition by tenant_id order by next_at) as ordinal from heads where next_at <= now()) due
		where ordinal <= $1 order by ordinal, next_at`, mostOfTenant)
}

// ClaimedDelivery is a delivery that a sender has leased for one try.
type ClaimedDelivery struct {
	ID string
	Receiver
	Fence int32
	Try   int
	// Failures and Age count from the event, or from the last request for a redelivery.
	Failures int
	Age      time.Duration

	Type           jobs.WebhookType
	URL            string
	JobID, BatchID string
	CreatedAt      time.Time
	// Data is nil if the sender must read it from the job or the batch.
	Data []byte
	// Secrets are the keys that must sign it. The operator's deliveries use those of the default tenant.
	Secrets [][]byte
	// Gone says that the URL has answered 410 since the submission or the redelivery that led to this delivery.
	Gone bool
	// Traceparent is that of its job's or batch's Submission.
	Traceparent string
}

// ClaimDeliveries leases up to the wanted number of each receiver's due events, oldest first.
func (s *Store) ClaimDeliveries(ctx context.Context, wanted map[Receiver]int, lease time.Duration) ([]ClaimedDelivery, error) {
	var receivers, counts []int64
	for receiver, count := range wanted {
		receivers = append(receivers, receiver.ID)
		counts = append(counts, int64(count))
	}
	return collect(ctx, s.pool, func(row pgx.CollectableRow) (d ClaimedDelivery, err error) {
		var job, batch pgtype.UUID
		err = row.Scan(&d.ID, &d.Receiver.ID, &d.TenantID, &d.Fence, &d.Try, &d.Failures, &d.Age,
			&d.Type, &d.URL, &job, &batch, &d.CreatedAt, &d.Data, &d.Secrets, &d.Gone, &d.Traceparent)
		d.JobID, d.BatchID, d.CreatedAt = job.String(), batch.String(), d.CreatedAt.UTC()
		return d, err
	}, `
		with claimed as (
			update deliveries set next_at = now() + $3, fence = fence + 1, tries = tries + 1
			where id = any (array(
				select due.id from unnest($1::bigint[], $2::bigint[]) as wanted (receiver, most), lateral (
					select id from deliveries where receiver = wanted.receiver and next_at <= now()
					order by receiver, next_at limit wanted.most for update skip locked) due))
			returning *, coalesce(nullif(tenant_id, 0), (select id from tenants where name = $4)) as signer
		)
		select id, receiver, tenant_id, fence, tries, failures, now() - wanted_at, type, url, job_id, batch_id, created_at, data,
			array(
				select webhook_secret from tenants where id = signer
				union all select secret from retired_webhook_secrets where tenant_id = signer and expires_at > now()),
			exists (
				select from gone_webhooks g
				where g.tenant_id = claimed.tenant_id and url_hash = sha256(convert_to(url, 'UTF8')) and gone_at > case
					when wanted_at > claimed.created_at then wanted_at
					else coalesce(
						(select created_at from jobs where id = claimed.job_id),
						(select created_at from batches where id = claimed.batch_id), claimed.created_at) end),
			coalesce((select traceparent from jobs where id = claimed.job_id), (select traceparent from batches where id = claimed.batch_id), '')
		from claimed`, receivers, counts, lease, DefaultTenant)
}

// RenewDeliveries extends the leases that are still valid. fences maps each delivery's id to its fence.
func (s *Store) RenewDeliveries(ctx context.Context, fences map[string]int32, lease time.Duration) error {
	var ids []pgtype.UUID
	var values []int32
	for id, fence := range fences {
		ids = append(ids, toUUID(id))
		values = append(values, fence)
	}
	_, err := s.pool.Exec(ctx, `
		update deliveries set next_at = now() + $3 where id = any (array(
			select id from deliveries where id = any ($1) and fence = ($2::integer[])[array_position($1, id)] for update skip locked))`, ids, values, lease)
	return err
}

// DeliveryResult is the result of one try of a delivery.
type DeliveryResult struct {
	Try   jobs.DeliveryTry
	State jobs.DeliveryState
	// RetryIn applies if State is pending.
	RetryIn time.Duration
}

// RecordDelivery adds a try to the delivery's history. If the sender's lease is still valid, it also sets the delivery's state.
func (s *Store) RecordDelivery(ctx context.Context, delivery ClaimedDelivery, result DeliveryResult) error {
	lag := delivery.Age + time.Duration(result.Try.DurationMS)*time.Millisecond
	_, err := s.pool.Exec(ctx, `
		with tallied as (insert into tallies values ($7))
		update deliveries set
			history = case when jsonb_array_length(history) >= $6 then history - 0 else history end || $5::jsonb,
			state = case when fence = $2 then $3 else state end,
			next_at = case when fence <> $2 then next_at when $3 = 'pending' then now() + $4 end,
			failures = failures + (fence = $2 and $3 <> 'delivered')::integer,
			fence = fence + (fence = $2)::integer
		where id = $1`,
		toUUID(delivery.ID), delivery.Fence, result.State, result.RetryIn, []jobs.DeliveryTry{result.Try}, maxHistory, metrics.OfTry(result.State, lag))
	return err
}

// NoteGone records that a delivery's URL has answered 410. It also deletes some such records that are older than 30 days.
func (s *Store) NoteGone(ctx context.Context, delivery ClaimedDelivery) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		insert into gone_webhooks (tenant_id, url_hash) values ($1, $2)
		on conflict (tenant_id, url_hash) do update set gone_at = now()`, delivery.TenantID, hashOf(delivery.URL))
	batch.Queue(`
		delete from gone_webhooks where (tenant_id, url_hash) in (
			select tenant_id, url_hash from gone_webhooks where gone_at < now() - interval '30 days' limit 100 for update skip locked)`)
	return s.pool.SendBatch(ctx, batch).Close()
}

// SetWebhookRanges records the private ranges that a sender may dial.
func (s *Store) SetWebhookRanges(ctx context.Context, allowed []netip.Prefix) error {
	masked := make([]netip.Prefix, len(allowed))
	for i, prefix := range allowed {
		masked[i] = prefix.Masked()
	}
	_, err := s.pool.Exec(ctx, "update webhook_policy set allowed = $1", masked)
	return err
}

// WebhookRanges returns what SetWebhookRanges was last given, on any node.
func (s *Store) WebhookRanges(ctx context.Context) ([]netip.Prefix, error) {
	return collect(ctx, s.pool, pgx.RowTo[netip.Prefix], "select unnest(allowed) from webhook_policy")
}
