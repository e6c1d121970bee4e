package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
	"example.com/kiln/store/metrics"
)

// MaxAlertWindow is how long incidents are kept.
const MaxAlertWindow = 24 * time.Hour

// AlertPolicy says when one tenant's incidents are worth an alert.
type AlertPolicy struct {
	// Thresholds gives, for each cause, how many incidents within Window raise an alert. A cause that is missing raises none.
	Thresholds map[jobs.AlertCause]int64
	Window     time.Duration
	// Every is the least time between two alerts for one tenant and cause.
	Every time.Duration
	// Webhook is the operator's URL, or empty.
	Webhook string
}

// RaiseAlerts raises each alert that is due: it writes an audit event, a metric and a delivery in one
// transaction. If several nodes call it at once, only one of them raises and returns each alert.
func (s *Store) RaiseAlerts(ctx context.Context, policy AlertPolicy) ([]jobs.Alert, error) {
	var (
		causes     []jobs.AlertCause
		thresholds []int64
		counts     []metrics.Counts
	)
	for cause, threshold := range policy.Thresholds {
		if threshold > 0 {
			causes = append(causes, cause)
			thresholds = append(thresholds, threshold)
			counts = append(counts, metrics.OfAlert(cause))
		}
	}
	return collect(ctx, s.pool, pgx.RowTo[jobs.Alert], `
		with rules as (select * from unnest($1::text[], $2::bigint[], $3::jsonb[]) as rules (cause, threshold, counts)),
		repeated as (
			select tenant_id, cause, sum(count) as count, (array_agg(job_id order by time desc))[:5] as jobs
			from incidents i
			where time > now() - $4::interval and not exists (
				select from alerts a where a.tenant_id = i.tenant_id and a.cause = i.cause and (a.raised_at > now() - $5::interval or a.raised_at >= i.time))
			group by tenant_id, cause
		),
		raised as (
			insert into alerts as a (tenant_id, cause, raised_at)
			select tenant_id, cause, now() from repeated join rules using (cause) where count >= threshold order by tenant_id, cause
			on conflict (tenant_id, cause) do update set raised_at = now()
			-- Only if no other node has raised it since this statement began.
			where a.raised_at = (select raised_at from alerts seen where seen.tenant_id = a.tenant_id and seen.cause = a.cause)
			returning tenant_id, cause
		),
		described as materialized (
			select tenant_id, counts, json_build_object('tenant', (select name from tenants where id = tenant_id), 'cause', cause,
				'count', count, 'threshold', threshold, 'window_seconds', extract(epoch from $4::interval)::float8, 'jobs', jobs) as alert
			from raised join repeated using (tenant_id, cause) join rules using (cause)
		),
		logged as (insert into audit (tenant_id, kind, actor, detail) select tenant_id, $6, 'kiln', alert from described),
		tallied as (insert into tallies select counts from described),
		posted as (insert into deliveries (tenant_id, type, url, data) select $7, $8, $9::text, alert from described where $9 <> '')
		select alert from described`,
		causes, thresholds, counts, policy.Window, policy.Every, jobs.AuditAlert, Operator, jobs.WebhookAlert, policy.Webhook)
}
