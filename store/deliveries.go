package store

import (
	"context"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

const deliveryColumns = "id, type, url, job_id, batch_id, state, created_at, next_at, tries, history"

// deliveryBytes is about what a delivery with a full history takes in memory.
const deliveryBytes = 5 << 10

func scanDelivery(row pgx.CollectableRow) (d jobs.Delivery, err error) {
	var job, batch pgtype.UUID
	var next pgtype.Timestamptz
	err = row.Scan(&d.ID, &d.Type, &d.URL, &job, &batch, &d.State, &d.CreatedAt, &next, &d.Tries, &d.History)
	d.JobID, d.BatchID, d.CreatedAt, d.NextTryAt = job.String(), batch.String(), d.CreatedAt.UTC(), next.Time.UTC()
	d.URL = WithoutCredentials(d.URL)
	return d, err
}

// WithoutCredentials masks the user name and the password in a webhook's URL. The name is masked too, because it may be a token.
func WithoutCredentials(address string) string {
	target, err := url.Parse(address)
	if err != nil || target.User == nil {
		return address
	}
	target.User = url.User("xxxxx")
	return target.String()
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
	if err := budget.Reserve(ctx, tenant, int64(limit)*deliveryBytes); err != nil {
		return nil, "", err
	}
	build := deliveriesInOrder
	if filter.JobID == "" && filter.BatchID == "" && (filter.State != "" || filter.Type != "") {
		build = deliveriesOfKind
	}
	query, args := build(filter, []any{tenant, before, limit + 1})
	deliveries, err = collect(ctx, s.pool, scanDelivery, query, args...)
	if len(deliveries) > limit {
		deliveries, next = deliveries[:limit], deliveries[limit-1].ID
	}
	return deliveries, next, err
}

// deliveriesOfKind returns the query for a filter by state, by type or by both. It reads the newest deliveries of each pair of
// a state and a type, and merges them. Comparing whole rows keeps the planner on the index deliveries_by_kind.
func deliveriesOfKind(filter DeliveryFilter, args []any) (string, []any) {
	states := []jobs.DeliveryState{jobs.DeliveryPending, jobs.DeliveryDelivered, jobs.DeliveryFailed}
	if filter.State != "" {
		states = []jobs.DeliveryState{jobs.DeliveryState(toText(string(filter.State)))}
	}
	types := []jobs.WebhookType{jobs.WebhookJobDone, jobs.WebhookBatchDone, jobs.WebhookAlert, jobs.WebhookJudge0}
	if filter.Type != "" {
		types = []jobs.WebhookType{jobs.WebhookType(toText(string(filter.Type)))}
	}
	return `
		select newest.* from unnest($4::text[]) wanted_state, unnest($5::text[]) wanted_type, lateral (
			select ` + deliveryColumns + ` from deliveries
			where (tenant_id, state, type) >= ($1, wanted_state, wanted_type) and (tenant_id, state, type, id) < ($1, wanted_state, wanted_type, $2)
			order by tenant_id desc, state desc, type desc, id desc limit $3) newest
		order by id desc limit $3`, append(args, states, types)
}

// deliveriesInOrder returns the query that walks the deliveries of a job, a batch or the tenant.
func deliveriesInOrder(filter DeliveryFilter, args []any) (string, []any) {
	where := "tenant_id = $1 and id < $2"
	// Adding 0 keeps the planner off the tenant's index, which it might have to read to the end.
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
	return "select " + deliveryColumns + " from " + from + " order by id desc limit $3", args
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
