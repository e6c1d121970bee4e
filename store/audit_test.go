package store_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestAnOverlongTrailIsRefusedWholeAndReadInPages(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant, owner := env.Store, env.Caller.Tenant.ID, storetest.Connect(t, env.OwnerURL)
	id := store.NewID()
	addEvents := func(count int) {
		must(owner.Exec(ctx, "insert into audit (tenant_id, job_id, kind, actor) select $1, $2, 'command', 'w' from generate_series(1, $3)", tenant, id, count))
	}
	addEvents(store.MaxTrailEvents)
	if events := must(db.Audit(ctx, tenant, id)); len(events) != store.MaxTrailEvents {
		t.Errorf("a trail at the limit gave %d events", len(events))
	}

	addEvents(1)
	costtest.Within(t, 4*costtest.MiB, func() {
		_, err := db.Audit(ctx, tenant, id)
		if fault, ok := errors.AsType[*jobs.FieldError](err); !ok || !strings.Contains(fault.Problem, strconv.Itoa(store.MaxTrailEvents)) {
			t.Errorf("a trail past the limit gave %v", err)
		}
	})
	events, next, err := db.SearchAudit(ctx, store.AuditQuery{Tenant: tenant, JobID: id}, store.Page{Limit: 10})
	if len(must(events, err)) != 10 || next == "" {
		t.Errorf("the first page has %d events, and the cursor %q", len(events), next)
	}
}
