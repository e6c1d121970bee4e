package store

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// Summary is a short description of one job.
type Summary struct {
	Index       int          `json:"index" doc:"The job's place in its batch, from 0."`
	ID          string       `json:"id"`
	Kind        Kind         `json:"kind" doc:"job, sandbox, step or build."`
	Name        string       `json:"name,omitzero"`
	State       jobs.State   `json:"state" enum:"queued,running,done"`
	Status      jobs.Status  `json:"status,omitzero"`
	Verdict     jobs.Verdict `json:"verdict,omitzero" enum:"passed,failed"`
	TestsFailed bool         `json:"tests_failed,omitzero"`
	Message     string       `json:"message,omitzero"`
	Usage       jobs.Usage   `json:"usage,omitzero"`
	CreatedAt   time.Time    `json:"created_at"`
}

// summaryColumns reads no outcome above 256 KiB, such as one with a huge report. Its summary has no message or usage.
const summaryColumns = `j.position, j.id, j.kind, j.name, ` + stateColumn + `, coalesce(r.status, ''), coalesce(r.verdict, ''),
	coalesce(r.tests_failed, false), j.created_at, case when octet_length(r.outcome) <= 262144 then r.outcome end`

func scanSummary(row pgx.CollectableRow) (line Summary, err error) {
	var name, outcome []byte
	if err := row.Scan(&line.Index, &line.ID, &line.Kind, &name, &line.State, &line.Status, &line.Verdict, &line.TestsFailed, &line.CreatedAt, &outcome); err != nil {
		return line, err
	}
	var execution jobs.Execution
	if outcome != nil {
		err = json.Unmarshal(outcome, &execution, lenient)
	}
	line.Name, line.Message, line.Usage, line.CreatedAt = string(name), execution.Message, execution.Usage, line.CreatedAt.UTC()
	return line, err
}

// Summaries describes the jobs at those places of one of the tenant's batches, in input order.
func (s *Store) Summaries(ctx context.Context, tenant int32, batch string, indexes []int64) ([]Summary, error) {
	return collect(ctx, s.pool, scanSummary, "select "+summaryColumns+`
		from (select distinct unnest($3::bigint[]) as place) wanted
		join lateral (select * from jobs where batch_id = $2 and position = place limit 1) j on j.tenant_id = $1`+joinResult+joinQueue+`
		order by j.position`, tenant, toUUID(batch), indexes)
}

// SearchSummaries is like Results, and reads no output.
func (s *Store) SearchSummaries(ctx context.Context, tenant int32, filter JobFilter, page Page) (found []Summary, next string, err error) {
	search, err := s.planSearch(ctx, tenant, filter, page)
	if err != nil {
		return nil, "", err
	}
	found, err = collect(ctx, s.pool, scanSummary, "select "+summaryColumns+search.sql, search.args...)
	if len(found) > search.limit {
		return found[:search.limit], found[search.limit-1].ID, err
	}
	return found, search.next, err
}
