package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// JobFilter picks jobs. A zero field picks all.
type JobFilter struct {
	BatchID string
	Name    string
	State   jobs.State
	Status  jobs.Status
	Verdict jobs.Verdict
	Kind    Kind
	// Search is a part of the name, in either case, or the end of the id.
	Search string
	// Unsuccessful picks the jobs that failed their verdict, and those with none that ended neither as ok nor as cancelled.
	Unsuccessful bool
}

// MaxSearchedJobs is how many jobs one page looks through for those that match a filter. No index has
// names, statuses or verdicts, so a rare one would otherwise cost a scan of the tenant's whole history.
const MaxSearchedJobs = 20_000

// matchesSQL is the condition that a job's or a batch's row matches the Search in a parameter.
func matchesSQL(row, param string) string {
	return fmt.Sprintf(`(right(%[1]s.id::text, length(%[2]s)) = lower(%[2]s) and length(%[2]s) >= %[3]d or strpos(lower(
		case when position('\x00'::bytea in %[1]s.name) = 0 then convert_from(%[1]s.name, 'UTF8') else encode(%[1]s.name, 'escape') end), lower(%[2]s)) > 0)`,
		row, param, shortestID)
}

// shortestID keeps a short word or number from matching ids by chance.
const shortestID = 8

// jobSearch is the query for one page of jobs.
type jobSearch struct {
	// sql starts at "from", and has jobs j, results r and queue q. It finds one row more than limit, if there is one.
	sql   string
	args  []any
	limit int
	// next is where the search stops, if that is before the tenant's first job.
	next string
}

func (s *Store) planSearch(ctx context.Context, tenant int32, filter JobFilter, page Page) (search jobSearch, err error) {
	before, limit, err := page.bounds()
	if err != nil {
		return search, err
	}
	where, args, order := "j.tenant_id = $1 and j.id < $2", []any{tenant, before, limit + 1}, "j.id desc"
	and := func(given bool, condition string, value any) {
		if given {
			args = append(args, value)
			where += fmt.Sprintf(" and %s = $%d", condition, len(args))
		}
	}
	and(filter.BatchID != "", "j.batch_id", toUUID(filter.BatchID))
	and(filter.Name != "", "j.name", toBytes(filter.Name))
	and(filter.Status != "", "r.status", toText(string(filter.Status)))
	and(filter.Verdict != "", "r.verdict", toText(string(filter.Verdict)))
	and(filter.State != "", stateColumn, toText(string(filter.State)))
	and(filter.Kind != "", "j.kind", filter.Kind)
	if filter.Kind == KindSandbox {
		where += " and j.kind = 'sandbox'" // Only a constant lets a prepared statement use their index.
	}
	if filter.Search != "" {
		args = append(args, toText(filter.Search))
		where += " and " + matchesSQL("j", fmt.Sprintf("$%d", len(args)))
	}
	if filter.Unsuccessful {
		where += " and (r.verdict = 'failed' or r.verdict = '' and r.status not in ('ok', 'cancelled'))"
	}
	from := "jobs j"
	switch {
	case filter.BatchID != "":
		// Within a batch, positions are in the order of the ids.
		where += " and j.position < coalesce((select position from jobs where id = $2 and batch_id = $4 and tenant_id = $1), 2147483647)"
		order = "j.position desc"
	case filter.State == jobs.StateRunning || filter.State == jobs.StateQueued:
		// Reading the queue finds the unfinished jobs without the many that are done. Reading only the window skips the backlog too.
		queue := "queue"
		if filter.State == jobs.StateRunning {
			queue = "(select * from queue where route is not null offset 0) released"
		}
		from = `(
				(select job_id from ` + queue + ` where tenant_id = $1 and job_id < $2 order by job_id desc)
				union all (select job_id from steps where tenant_id = $1 and job_id < $2 order by job_id desc)
				order by job_id desc) unfinished,
			lateral (select * from jobs where id = unfinished.job_id limit 1) j`
		order = "unfinished.job_id desc"
	case filter == JobFilter{Kind: KindSandbox}, filter == JobFilter{Kind: KindSandbox, State: jobs.StateDone}: // They have an index, so the search needs no bound.
	case filter != JobFilter{}:
		// The search's last job is found first, so that jobs which come or go meanwhile cannot move it.
		last, err := collect(ctx, s.pool, pgx.RowTo[string],
			"select id from jobs where tenant_id = $1 and id < $2 order by id desc offset $3 limit 1", tenant, before, MaxSearchedJobs-1)
		if err != nil {
			return search, err
		}
		if len(last) > 0 {
			search.next = last[0]
			args = append(args, toUUID(last[0]))
			where += fmt.Sprintf(" and j.id >= $%d", len(args))
		}
	}
	search.sql, search.args, search.limit = " from "+from+joinResult+joinQueue+"where "+where+" order by "+order+" limit $3", args, limit
	return search, nil
}
