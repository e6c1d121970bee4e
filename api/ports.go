package api

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/api/live"
	"example.com/kiln/store"
)

// addPortRoute goes past huma, since the method, the query and the bodies are all the sandbox's own.
func (s *Server) addPortRoute() {
	rt := liveRoute("call-port", http.MethodGet, "ports/{port}/{path}", "Reach an HTTP or WebSocket server in a held sandbox", nil, nil)
	wildcardMux{s.mux}.HandleFunc(rt.path, func(w http.ResponseWriter, r *http.Request) {
		if err := s.callPort(w, r); err != nil {
			writeProblem(w, s.explain(r, err))
		}
	})

	text := &huma.Schema{Type: huma.TypeString}
	responses := s.responses(rt)
	responses["default"] = &huma.Response{Description: "The server's own answer, or a problem with status 502 if it gives none."}
	s.huma.OpenAPI().AddOperation(&huma.Operation{
		OperationID: rt.id, Method: rt.method, Path: rt.path, Summary: rt.summary, Responses: responses,
		Description: "Any method, query and body are passed on. The key needs the scope `submit`, and is not passed on.",
		Security:    []map[string][]string{{"key": {}}},
		Parameters: []*huma.Param{
			{Name: "id", In: "path", Required: true, Schema: text},
			{Name: "port", In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(65535.0)}},
			{Name: "path", In: "path", Required: true, Schema: text, Description: "The path on that server. Its slashes need no escaping."},
		},
	})
}

func (s *Server) callPort(w http.ResponseWriter, r *http.Request) error {
	caller, err := s.authorize(r, store.ScopeSubmit)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(r.PathValue("port"), 10, 16)
	if err != nil || number == 0 {
		return fieldProblem("port", "must be between 1 and 65535")
	}
	// The path is /v1/sandboxes/ID/ports/PORT/REST.
	const prefixParts = 6
	parts := strings.SplitN(r.URL.EscapedPath(), "/", prefixParts+1)
	port := live.Port{Number: uint16(number), Prefix: strings.Join(parts[:prefixParts], "/"), Path: "/" + strings.Join(parts[prefixParts:], "")}

	ctx, cancel := s.whileServing(r.Context())
	defer cancel()
	ctx, stop := s.whileAuthorized(ctx, r)
	defer stop()
	return s.live.Sandbox(caller, r.PathValue("id")).Proxy(w, r.WithContext(ctx), port)
}
