package api

import (
	"context"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addSummaryRoute() {
	handle(s, route{
		id: "list-job-summaries", method: http.MethodGet, path: "/v1/job-summaries", scope: store.ScopeRead,
		summary: "Search jobs, newest first, and get a line for each without its output",
	}, s.listSummaries)
}

// SearchParam finds jobs or batches by a text.
type SearchParam struct {
	Search string `query:"search" maxLength:"1024" doc:"A part of the name, in either case, or the end of the id."`
}

type listSummariesInput struct {
	PageParams
	SearchParam
	Kind         string `query:"kind" enum:"job,sandbox,step,build"`
	State        string `query:"state" enum:"queued,running,done"`
	Status       string `query:"status"`
	Verdict      string `query:"verdict" enum:"passed,failed"`
	Unsuccessful bool   `query:"unsuccessful" doc:"Only jobs that failed their verdict, or have none and ended neither as ok nor as cancelled."`
}

type summaryPage struct {
	Jobs       []store.Summary `json:"jobs"`
	NextCursor string          `json:"next_cursor,omitzero" doc:"Absent on the last page. A page may be short without being the last."`
}

func (s *Server) listSummaries(ctx context.Context, r *request, in *listSummariesInput) (*answer[summaryPage], error) {
	filter := store.JobFilter{
		Search: in.Search, Kind: store.Kind(in.Kind), State: jobs.State(in.State), Status: jobs.Status(in.Status), Verdict: jobs.Verdict(in.Verdict),
		Unsuccessful: in.Unsuccessful,
	}
	found, next, err := firstMatches(in.page(), func(page store.Page) ([]store.Summary, string, error) {
		return s.store.SearchSummaries(ctx, r.tenant(), filter, page)
	})
	return reply(summaryPage{Jobs: found, NextCursor: next}, err)
}
