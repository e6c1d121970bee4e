package worker

import (
	"context"
	"log/slog"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// EndOrphans ends the cancelled jobs of lost workers until ctx ends. A leader does
// that too; this is for a node with no worker, since there may be none anywhere.
func EndOrphans(ctx context.Context, db *store.Store, bus *notify.Bus, log *slog.Logger) {
	postgres := outage{log: log, name: "Postgres"}
	for wait(ctx, nil, DefaultLease/4) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		ended, err := db.EndOrphans(call)
		cancel()
		postgres.note(ctx, err)
		announce.Finished(bus, ended)
	}
}
