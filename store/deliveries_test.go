package store_test

import (
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestDeliveriesOfARareKindAreFoundWithoutReadingTheRest(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	owner, tenant := storetest.Connect(t, env.OwnerURL), env.Caller.Tenant.ID
	must(owner.Exec(ctx, `
		insert into deliveries (id, tenant_id, type, url, state, next_at)
		select lpad(to_hex(n), 32, '0')::uuid, $1, case when n in (2, 4) then 'batch.done' else 'job.done' end, 'http://a',
			case when n <= 3 then 'failed' else 'delivered' end, null
		from generate_series(1, 3000) n`, tenant))
	must(owner.Exec(ctx, "analyze deliveries"))

	db := must(store.Open(ctx, env.DatabaseURL))
	for filter, want := range map[store.DeliveryFilter]string{
		{State: jobs.DeliveryFailed}:                              "321",
		{Type: jobs.WebhookBatchDone}:                             "42",
		{State: jobs.DeliveryFailed, Type: jobs.WebhookBatchDone}: "2",
		{State: jobs.DeliveryPending}:                             "",
	} {
		var got []byte
		for page := (store.Page{Limit: 2}); ; {
			deliveries, next, err := db.Deliveries(ctx, tenant, filter, page)
			for _, delivery := range must(deliveries, err) {
				got = append(got, delivery.ID[len(delivery.ID)-1])
			}
			page.Cursor = next
			if next == "" {
				break
			}
		}
		if string(got) != want {
			t.Errorf("%+v gives %s, want %s", filter, got, want)
		}
	}

	// A connection reports what it has read when it ends.
	db.Close()
	var scans, rows int
	for scans == 0 {
		check(owner.QueryRow(ctx, `
			select idx_scan, idx_tup_fetch + seq_tup_read from pg_stat_user_tables where relname = 'deliveries'`).Scan(&scans, &rows))
	}
	if rows > 100 {
		t.Errorf("%d rows were read", rows)
	}
}
