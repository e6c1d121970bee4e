package api

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/store"
)

// The parameters that routes share. huma finds only those of exported structs.
type (
	// IDParam names a job or a batch.
	IDParam struct {
		ID string `path:"id"`
	}
	// WaitParam delays an answer until the work is done.
	WaitParam struct {
		Wait wait `query:"wait" doc:"Hold the answer until it is done, at most this long: 30s, 500ms, 2m, or bare seconds."`
	}
	// IdempotencyParam makes a submission safe to repeat.
	IdempotencyParam struct {
		IdempotencyKey string `header:"Idempotency-Key" maxLength:"1024" doc:"The same key and body give the same ids; the same key with another body gives 409."`
	}
	// PageParams page through a list.
	PageParams struct {
		Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
		Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	}
)

func (p PageParams) page() store.Page { return store.Page{Cursor: p.Cursor, Limit: p.Limit} }

// checkQuery refuses what huma would pass over in silence: a pair that cannot be
// decoded, a second value that differs, and an empty one that breaks the parameter's schema.
func (s *Server) checkQuery(ctx huma.Context, raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return problem(http.StatusBadRequest, "the query cannot be read (%v); percent-encode its values", err)
	}
	for _, param := range ctx.Operation().Parameters {
		values := query[param.Name]
		if param.In != "query" || len(values) == 0 {
			continue
		}
		if param.Schema.Type != huma.TypeArray && len(slices.Compact(values)) > 1 {
			return fieldProblem(param.Name, "is given twice; keep one")
		}
		if values[0] != "" {
			continue
		}
		var verdict huma.ValidateResult
		huma.Validate(s.huma.OpenAPI().Components.Schemas, param.Schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, "", &verdict)
		if len(verdict.Errors) > 0 {
			return fieldProblem(param.Name, "is empty; give it a value, or leave it out")
		}
	}
	return nil
}

// maxWait is the longest that one request waits. A request that asks for longer is answered after maxWait.
const maxWait = time.Hour

// wait is a duration, or a number of seconds.
type wait struct{ time.Duration }

var waitPattern = regexp.MustCompile(`^([0-9]{1,6}(\.[0-9]{1,9})?(ms|s|m|h)?|([0-9]{1,4}(ms|s|m|h)){2,4})$`)

func (w *wait) UnmarshalText(text []byte) (err error) {
	if !waitPattern.Match(text) {
		return errors.New("must be a duration such as 30s, 500ms or 2m")
	}
	duration := string(text)
	if _, err := strconv.ParseFloat(duration, 64); err == nil {
		duration += "s"
	}
	w.Duration, err = time.ParseDuration(duration)
	w.Duration = min(w.Duration, maxWait)
	return err
}

func (wait) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Pattern: waitPattern.String()}
}
