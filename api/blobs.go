package api

import (
	"context"
	"net/http"

	"example.com/kiln/api/admit"
	"example.com/kiln/store"
)

func (s *Server) addBlobRoutes() {
	handle(s, route{
		id: "put-blob", method: http.MethodPut, path: "/v1/blobs", scope: store.ScopeSubmit, takes: rawBytes, bodyOptional: true,
		summary: "Store bytes for jobs to refer to", refusals: []int{http.StatusTooManyRequests},
	}, s.putBlob)
	handle(s, route{
		id: "head-blob", method: http.MethodHead, path: "/v1/blobs/{digest}", scope: store.ScopeSubmit,
		summary: "Ask whether the tenant has a blob, which counts as a use of it",
	}, s.headBlob)
}

type blobReference struct {
	Blob string `json:"blob" pattern:"^sha256:[0-9a-f]{64}$"`
}

func (s *Server) putBlob(ctx context.Context, r *request, _ *struct{}) (*answer[blobReference], error) {
	if r.ContentLength > admit.MaxBlobBytes {
		return nil, tooLarge("blob", admit.MaxBlobBytes, "split it, or put it in an image")
	}
	digest, err := s.gate.Blob(ctx, r.tenant(), r.Body)
	return reply(blobReference{Blob: digest}, err)
}

type blobInput struct {
	Digest string `path:"digest"`
}

type blobHead struct {
	Size int64 `header:"Content-Length"`
}

func (s *Server) headBlob(ctx context.Context, r *request, in *blobInput) (*blobHead, error) {
	size, err := s.store.BlobSize(ctx, r.tenant(), in.Digest)
	return &blobHead{Size: size}, err
}
