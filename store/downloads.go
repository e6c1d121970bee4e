package store

import (
	"context"

	"example.com/kiln/jobs"
)

// Output returns exactly what one of the tenant's finished jobs wrote to a stream, without reading the rest of its result.
func (s *Store) Output(ctx context.Context, tenant int32, job string, stream jobs.EventType) ([]byte, error) {
	column := "stdout"
	if stream == jobs.EventStderr {
		column = "stderr"
	}
	return s.readBytes(ctx, tenant, "select "+column+" as data from results where job_id = $3 and (select tenant_id from jobs where id = $3) = $1", toUUID(job))
}
