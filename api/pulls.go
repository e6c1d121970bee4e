package api

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addPullRoute() {
	handle(s, route{
		id: "list-pulls", method: http.MethodGet, path: "/v1/pulls", scope: store.ScopeRead,
		summary: "List the tenant's images that workers have pulled or are pulling, most recently used first",
	}, s.listPulls)
}

const maxListedPulls = 100

type pullInfo struct {
	jobs.Image
	Workers int                  `json:"workers" doc:"How many have it."`
	Failed  int                  `json:"failed" doc:"How many have given up on it."`
	Pulling []store.PullProgress `json:"pulling" doc:"One for each worker that is pulling it."`
}

type pullList struct {
	Pulls []pullInfo `json:"pulls" doc:"At most 100."`
}

func (s *Server) listPulls(ctx context.Context, r *request, _ *struct{}) (*answer[pullList], error) {
	fleet, err := s.store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	byImage := map[string]pullInfo{}
	for _, w := range fleet.Active() {
		for _, pull := range slices.AppendSeq(slices.Clone(w.Pulled), maps.Keys(w.Pulling)) {
			id, isImage := pull.Image()
			if !isImage {
				continue
			}
			info := byImage[id]
			switch progress, pulling := w.Pulling[pull]; {
			case pulling:
				info.Pulling = append(info.Pulling, progress)
			case w.HasFailed(pull):
				info.Failed++
			default:
				info.Workers++
			}
			byImage[id] = info
		}
	}
	images, err := s.store.ImagesAmong(ctx, r.tenant(), slices.Collect(maps.Keys(byImage)), maxListedPulls)
	var list pullList
	for _, image := range images {
		info := byImage[image.ID]
		info.Image = image.Describe()
		list.Pulls = append(list.Pulls, info)
	}
	return reply(list, err)
}
