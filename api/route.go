package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// route describes an operation, to the router and in the OpenAPI document.
type route struct {
	id, method, path, summary string
	// scope is what the key must have: a store.Scope, anyKey or noKey.
	scope store.Scope
	// takes describes a request body that the handler reads itself, and gives a response body that it writes
	// itself.
	takes, gives *media
	// bodyOptional says that the request may have no body.
	bodyOptional bool
	// refusals lists the route's error statuses, apart from those that any route may answer.
	refusals []int
}

type media struct {
	contentType string
	schema      func(huma.Registry) *huma.Schema
}

// answer is a JSON body with status 200.
type answer[T any] struct{ Body T }

func reply[T any](body T, err error) (*answer[T], error) { return &answer[T]{Body: body}, err }

// handle adds a route. The key is checked before anything else is read.
func handle[I, O any](s *Server, rt route, handler func(context.Context, *request, *I) (*O, error)) {
	operation := huma.Operation{
		OperationID: rt.id, Method: rt.method, Path: rt.path, Summary: rt.summary,
		Responses: s.responses(rt), Middlewares: huma.Middlewares{s.guard(rt.scope)},
	}
	if rt.scope != noKey {
		operation.Security = []map[string][]string{{"key": {}}}
	}
	if rt.scope != noKey && rt.scope != anyKey {
		operation.Description = "The key needs the scope `" + string(rt.scope) + "`."
	}
	huma.Register(s.huma, operation, func(ctx context.Context, input *I) (*O, error) {
		r := ctx.Value(requestKey{}).(*request)
		output, err := handler(ctx, r, input)
		if err != nil {
			refusal := s.explain(r.Request, err)
			return nil, huma.ErrorWithHeaders((*problemError)(refusal), problemHeaders(refusal))
		}
		return output, nil
	})
	if rt.takes != nil {
		// Given a body's schema beforehand, huma would read the whole body and judge it itself.
		item := s.huma.OpenAPI().Paths[rt.path]
		registered := map[string]*huma.Operation{http.MethodPost: item.Post, http.MethodPut: item.Put}[rt.method]
		registered.RequestBody = &huma.RequestBody{Required: !rt.bodyOptional, Content: s.content(rt.takes)}
	}
}

var rawBytes = &media{"application/octet-stream", bytesSchema}

func (s *Server) content(m *media) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{m.contentType: {Schema: m.schema(s.huma.OpenAPI().Components.Schemas)}}
}

func (s *Server) responses(rt route) map[string]*huma.Response {
	responses := map[string]*huma.Response{}
	if rt.gives != nil {
		responses["200"] = &huma.Response{Content: s.content(rt.gives)}
	}
	statuses := append([]int{http.StatusBadRequest, http.StatusInternalServerError, http.StatusServiceUnavailable}, rt.refusals...)
	if rt.scope != noKey {
		statuses = append(statuses, http.StatusUnauthorized, http.StatusForbidden)
	}
	if strings.Contains(rt.path, "{") {
		statuses = append(statuses, http.StatusNotFound)
	}
	if rt.takes != nil {
		statuses = append(statuses, http.StatusRequestTimeout, http.StatusRequestEntityTooLarge)
	}
	for _, status := range statuses {
		response := &huma.Response{Description: http.StatusText(status)}
		if rt.method != http.MethodHead {
			response.Content = s.content(&media{problemType, schemaOf[jobs.Problem]})
		}
		responses[strconv.Itoa(status)] = response
	}
	return responses
}
