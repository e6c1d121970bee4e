package admin

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// AuditSearch returns the audit events that match a filter, from a server or from the database.
type AuditSearch func(client.AuditFilter) iter.Seq2[jobs.AuditEvent, error]

// SearchDatabase returns a search of one tenant's events, or of all if the name is empty.
func SearchDatabase(ctx context.Context, db *store.Store, tenantName string) (AuditSearch, error) {
	var tenant store.Tenant
	if tenantName != "" {
		var err error
		tenant, err = FindTenant(ctx, db, tenantName)
		if err != nil {
			return nil, err
		}
	}
	return func(f client.AuditFilter) iter.Seq2[jobs.AuditEvent, error] {
		return eachOf(db.AuditPages(ctx, store.AuditQuery{
			Tenant: tenant.ID, AllTenants: tenantName == "",
			JobID: f.JobID, BatchID: f.BatchID, Kinds: f.Kinds, Since: f.Since, Until: f.Until, NewestFirst: f.NewestFirst,
		}))
	}, nil
}

// Narrow limits filter to the job or the batch with that id. It asks the audit
// log which of the two it is, since the log is kept longer than either.
func (search AuditSearch) Narrow(filter *client.AuditFilter, id string) error {
	if id == "" {
		return exit.BadInput(errors.New("the id is empty"))
	}
	for _, probe := range []client.AuditFilter{{Tenant: filter.Tenant, JobID: id}, {Tenant: filter.Tenant, BatchID: id}} {
		for _, err := range search(probe) {
			filter.JobID, filter.BatchID = probe.JobID, probe.BatchID
			return err
		}
	}
	return exit.BadInput(fmt.Errorf("there is no batch or job %q; `kiln status` lists the batches", id))
}
