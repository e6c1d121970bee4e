package api

import (
	"context"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addResultRoutes() {
	handle(s, route{
		id: "get-batch-results", method: http.MethodGet, path: "/v1/batches/{id}/results", scope: store.ScopeRead,
		summary: "Stream a batch's results as JSON Lines", gives: &media{linesType, schemaOf[resultLine]},
	}, s.getResults)
}

type resultsInput struct {
	IDParam
	Order  string `query:"order" enum:"input,finished" default:"input" doc:"finished follows the results as they finish."`
	Follow bool   `query:"follow" doc:"In input order, wait for each job. Without it, a job that is not done appears as it stands."`
	Cursor string `query:"cursor" pattern:"^[0-9]{0,9}$" doc:"Resume after the line that had this cursor."`
}

// resultLine is one line of a batch's results: a result, its index and a cursor.
type resultLine struct {
	jobs.Progress
	*jobs.Outcome
	Index  int    `json:"index" doc:"The job's place in its batch, from 0."`
	Cursor string `json:"cursor" doc:"Resumes a stream of the same order after this line."`
}

func lineOf(result jobs.Result, index, cursor int) resultLine {
	line := resultLine{Progress: result.Progress, Index: index, Cursor: strconv.Itoa(cursor)}
	if result.State == jobs.StateDone {
		line.Outcome = &result.Outcome
	}
	return line
}

func (s *Server) getResults(ctx context.Context, r *request, in *resultsInput) (*huma.StreamResponse, error) {
	batch, err := s.store.Batch(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	from, _ := strconv.Atoi(in.Cursor)
	if from > batch.Total {
		return nil, store.ErrBadCursor
	}
	return s.stream(r, linesType, func(ctx context.Context, w http.ResponseWriter) error {
		switch {
		case in.Order == "finished":
			return sendLines(s, w, r, s.asFinished(ctx, r.tenant(), batch.ID, from))
		case in.Follow:
			return sendLines(s, w, r, numbered(s.watcher.InOrder(ctx, r.tenant(), batch.ID, from), from))
		}
		return sendLines(s, w, r, numbered(s.snapshot(ctx, r.tenant(), batch, from), from))
	}), nil
}

// sendLines writes pages of results. It clears each page once it is written, as the iterators clear theirs, so
// that a slow client keeps no result in memory.
func sendLines[Line any](s *Server, w http.ResponseWriter, r *request, pages iter.Seq2[[]Line, error]) error {
	lastHeartbeat := time.Now()
	for page, err := range pages {
		if err != nil {
			return err
		}
		if time.Since(lastHeartbeat) >= heartbeat {
			lastHeartbeat = time.Now()
			if _, err := s.authorize(r.Request, store.ScopeRead); err != nil {
				return err
			}
			if len(page) == 0 {
				// The heartbeat is a space. Every JSON parser skips that before the next line, while a blank line
				// would break some.
				_, _ = io.WriteString(w, " ") // A failure comes back from send too.
			}
		}
		if err := writeLines(w, page); err != nil {
			return err
		}
		clear(page)
		if err := send(r.Context(), w); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) asFinished(ctx context.Context, tenant int32, batch string, after int) iter.Seq2[[]resultLine, error] {
	return func(yield func([]resultLine, error) bool) {
		for page, err := range s.watcher.AsFinished(ctx, tenant, batch, after) {
			lines := make([]resultLine, len(page))
			for i, finished := range page {
				lines[i] = lineOf(finished.Result, finished.Position, finished.Order)
			}
			clear(page)
			if !yield(lines, err) {
				return
			}
		}
	}
}

func (s *Server) snapshot(ctx context.Context, tenant int32, batch jobs.BatchStatus, from int) iter.Seq2[[]jobs.Result, error] {
	return func(yield func([]jobs.Result, error) bool) {
		for next := from; next < batch.Total; {
			page, err := s.store.ResultsInOrder(ctx, tenant, batch.ID, next, batch.Total)
			if err == nil && len(page) == 0 {
				err = store.ErrNotFound // Retention has taken the rest.
			}
			if err != nil {
				yield(nil, err)
				return
			}
			next += len(page)
			if !yield(page, nil) {
				return
			}
		}
	}
}

// numbered adds the index and the cursor to results that come in input order.
func numbered(pages iter.Seq2[[]jobs.Result, error], from int) iter.Seq2[[]resultLine, error] {
	return func(yield func([]resultLine, error) bool) {
		next := from
		for page, err := range pages {
			lines := make([]resultLine, len(page))
			for i, result := range page {
				lines[i] = lineOf(result, next, next+1)
				next++
			}
			clear(page)
			if !yield(lines, err) {
				return
			}
		}
	}
}
