package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addImageRoutes() {
	handle(s, route{
		id: "build-image", method: http.MethodPost, path: "/v1/images", scope: store.ScopeSubmit, summary: "Build an image, as a job whose stdout is the log",
		takes: &media{"application/json", schemaOf[jobs.Build]}, refusals: submissionRefusals,
	}, s.buildImage)
	handle(s, route{
		id: "list-images", method: http.MethodGet, path: "/v1/images", scope: store.ScopeRead, summary: "List the images that jobs can name, by name",
	}, func(ctx context.Context, r *request, _ *struct{}) (*answer[imageList], error) {
		images, err := s.listImages(ctx, r)
		return reply(imageList{Images: images}, err)
	})
	handle(s, route{
		id: "get-image", method: http.MethodGet, path: "/v1/images/{name}", scope: store.ScopeSubmit,
		summary: "Get the image that a name or an OCI reference stands for now",
	}, func(ctx context.Context, r *request, in *imageInput) (*answer[jobs.Image], error) {
		return reply(s.gate.Image(ctx, r.caller, in.Name))
	})
	handle(s, route{
		id: "delete-image", method: http.MethodDelete, path: "/v1/images/{name}", scope: store.ScopeSubmit,
		summary: "Remove one of the tenant's images; jobs that are admitted already keep it",
	}, func(ctx context.Context, r *request, in *imageInput) (*answer[jobs.Image], error) {
		image, err := s.store.RemoveImage(ctx, r.caller, in.Name)
		if errors.Is(err, store.ErrNotFound) {
			err = problem(http.StatusNotFound, "this tenant has no image %.200q of its own", in.Name)
		}
		return reply(image.Describe(), err)
	})
}

type imageInput struct {
	Name string `path:"name" doc:"The image's name, or a reference with its slashes escaped."`
}

type imageList struct {
	Images []jobs.Image `json:"images"`
}

func (s *Server) listImages(ctx context.Context, r *request) ([]jobs.Image, error) {
	named, err := s.store.NamedImages(ctx, r.tenant())
	if err != nil {
		return nil, err
	}
	fleet, err := s.store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	images := []jobs.Image{}
	for _, image := range named {
		images = append(images, image.Describe())
	}
	for _, w := range fleet.Active() {
		for _, name := range w.Images {
			images = append(images, jobs.Image{Name: name, Source: admit.WorkersOwn})
		}
	}
	// Of equal names the first stays, which is the one that a job would get.
	slices.SortStableFunc(images, func(a, b jobs.Image) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(images, func(a, b jobs.Image) bool { return a.Name == b.Name }), nil
}

func (s *Server) buildImage(ctx context.Context, r *request, in *submitInput) (*answer[jobs.Result], error) {
	var build jobs.Build
	release, err := readBody(ctx, r, "build", maxBuildBytes, "upload its context as blobs", func(body []byte) error { return jobs.Decode(body, &build) })
	if err != nil {
		return nil, err
	}
	receipt, err := s.gate.Build(ctx, r.caller, in.IdempotencyKey, build)
	release()
	if err != nil {
		return nil, err
	}
	return reply(s.awaitAdmitted(ctx, r, receipt, admitted(receipt, jobs.Job{}), in.Wait))
}

const maxBuildBytes = 16 << 20
