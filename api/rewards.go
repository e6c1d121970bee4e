package api

import (
	"context"
	"iter"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/api/rewards"
	"example.com/kiln/store"
)

func (s *Server) addRewardRoutes() {
	handle(s, route{
		id: "submit-rewards", method: http.MethodPost, path: "/v1/rewards", scope: store.ScopeSubmit,
		summary: "Submit a model's completions with their problems, as one batch",
		takes:   &media{"application/json", schemaOf[rewardsRequest]}, refusals: submissionRefusals,
	}, func(ctx context.Context, r *request, in *IdempotencyParam) (*answer[rewardsSubmission], error) {
		submission, err := rewards.Submit(ctx, s.gate, r.caller, in.IdempotencyKey, asUTF8(r.Body))
		return reply(rewardsSubmission(submission), err)
	})
	handle(s, route{
		id: "get-batch-rewards", method: http.MethodGet, path: "/v1/batches/{id}/rewards", scope: store.ScopeRead,
		summary: "Stream the rewards of such a batch as JSON Lines, as they finish", gives: &media{linesType, schemaOf[rewardLine]},
	}, s.getRewards)
}

// These give the types their names in the OpenAPI document.
type (
	rewardsRequest    rewards.Request
	rewardsSubmission rewards.Submission
)

type rewardsInput struct {
	IDParam
	Cursor string `query:"cursor" pattern:"^[0-9]{0,9}$" doc:"Resume after the line that had this cursor."`
}

type rewardLine struct {
	rewards.Reward
	Cursor string `json:"cursor" doc:"Resumes the stream after this line."`
}

func (s *Server) getRewards(ctx context.Context, r *request, in *rewardsInput) (*huma.StreamResponse, error) {
	batch, err := s.store.Batch(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	after, _ := strconv.Atoi(in.Cursor)
	if after > batch.Total {
		return nil, store.ErrBadCursor
	}
	return s.stream(r, linesType, func(ctx context.Context, w http.ResponseWriter) error {
		return sendLines(s, w, r, s.rewardsAsFinished(ctx, r.tenant(), batch.ID, after))
	}), nil
}

// rewardsAsFinished leaves out the jobs that are not samples.
func (s *Server) rewardsAsFinished(ctx context.Context, tenant int32, batch string, after int) iter.Seq2[[]rewardLine, error] {
	return func(yield func([]rewardLine, error) bool) {
		for page, err := range s.watcher.AsFinished(ctx, tenant, batch, after) {
			var lines []rewardLine
			for i := range page {
				if reward, ok := rewards.Of(&page[i].Result); ok {
					lines = append(lines, rewardLine{reward, strconv.Itoa(page[i].Order)})
				}
			}
			clear(page)
			if !yield(lines, err) {
				return
			}
		}
	}
}
