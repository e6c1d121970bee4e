package e2b

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// request is a control request with a valid key.
type request struct {
	*http.Request
	caller store.Caller
	// header is that of the answer.
	header http.Header
}

// endpoint returns the body of an answer, or nil for none.
type endpoint func(context.Context, request) (any, error)

func (h *Handler) addControlRoutes() {
	route := func(pattern string, scope store.Scope, status int, serve endpoint) {
		h.control.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { h.serveControl(w, r, scope, status, serve) })
	}
	const submit, read = store.ScopeSubmit, store.ScopeRead
	for _, version := range []string{"", "/v2"} {
		route("POST "+version+"/sandboxes", submit, http.StatusCreated, h.create)
		route("GET "+version+"/sandboxes", read, http.StatusOK, h.list)
		route("POST "+version+"/sandboxes/{id}/connect", submit, http.StatusOK, h.serveConnect)
	}
	route("GET /sandboxes/{id}", read, http.StatusOK, h.info)
	route("GET /sandboxes/{id}/metrics", read, http.StatusOK, h.metrics)
	route("DELETE /sandboxes/{id}", submit, http.StatusNoContent, h.kill)
	route("POST /sandboxes/{id}/timeout", submit, http.StatusNoContent, h.serveTimeout)
	route("POST /sandboxes/{id}/pause", submit, http.StatusNoContent, h.servePause)
	route("POST /sandboxes/{id}/resume", submit, http.StatusCreated, h.serveConnect)
	route("POST /sandboxes/{id}/fork", submit, http.StatusCreated, h.fork)
	route("POST /sandboxes/{id}/snapshots", submit, http.StatusCreated, h.createSnapshot)
	route("GET /snapshots", read, http.StatusOK, h.listSnapshots)
	route("DELETE /templates/{id}", submit, http.StatusNoContent, h.deleteSnapshot)

	for remedy, prefixes := range map[string][]string{
		"the routes that are served are in docs/e2b.md":                           {"/sandboxes", "/v2/sandboxes", "/snapshots"},
		"a template is an image or a snapshot; build one with `kiln image build`": {"/templates", "/v2/templates", "/v3/templates", "/default-templates"},
		"there are no volumes; keep files in a snapshot":                          {"/volumes"},
		"there are no stored secrets; pass envVars":                               {"/secrets"},
	} {
		refuse := func(_ context.Context, r request) (any, error) {
			return nil, protocol.Refusal(http.StatusNotImplemented, "kiln does not support %.20s %.200s: %s", r.Method, r.URL.Path, remedy)
		}
		for _, prefix := range prefixes {
			route(prefix, "", 0, refuse)
			route(prefix+"/", "", 0, refuse)
		}
	}
}

func (h *Handler) serveControl(w http.ResponseWriter, r *http.Request, scope store.Scope, status int, serve endpoint) {
	var body any
	caller, err := h.authenticate(r, scope)
	if err == nil {
		body, err = serve(r.Context(), request{r, caller, w.Header()})
	}
	switch {
	case err != nil:
		protocol.WriteProblem(w, h.explain(r.Context(), err))
	case status == http.StatusNoContent:
		w.WriteHeader(status)
	default:
		protocol.WriteJSON(w, status, body)
	}
}

func (h *Handler) authenticate(r *http.Request, scope store.Scope) (store.Caller, error) {
	caller, err := h.store.Authenticate(r.Context(), cmp.Or(r.Header.Get("X-API-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = protocol.Refusal(http.StatusUnauthorized, "the API key is unknown or revoked; set E2B_API_KEY to a key of kiln's")
	case err == nil && scope != "" && !caller.Key.Allows(scope):
		err = protocol.Refusal(http.StatusForbidden, "the API key lacks the scope %q", scope)
	}
	return caller, err
}

var errAlreadyPaused = protocol.Refusal(http.StatusConflict, "the sandbox is paused already")

// optionNames has E2B's name for the fields of a job that its options become.
var optionNames = map[string]string{
	"limits.cpus": "cpuCount", "limits.memory_mb": "memoryMB", "env": "envVars", "network.allow": "network.allowOut",
	"image": "templateID", "snapshot": "templateID",
}

// explain words an error in E2B's terms.
func (h *Handler) explain(ctx context.Context, err error) *jobs.Problem {
	switch {
	case protocol.HasEnded(err):
		return protocol.Refusal(http.StatusNotFound, "this tenant has no such sandbox; it may have ended")
	case errors.Is(err, store.ErrBadCursor):
		return protocol.Refusal(http.StatusBadRequest, "nextToken: is not one that this listing gave out")
	}
	problem := *protocol.Explain(ctx, h.Log, err)
	if problem.Status == http.StatusConflict && !errors.Is(err, errAlreadyPaused) {
		problem.Status = http.StatusBadRequest // The SDKs would take it for a pause that is done.
	}
	for field, name := range optionNames {
		if rest, named := strings.CutPrefix(problem.Detail, field); named && strings.HasPrefix(problem.Field, field) {
			problem.Detail = name + rest
			break
		}
	}
	if problem.Field == "user" {
		problem.Detail = "E2B's sandboxes have root. " + problem.Detail
	}
	return &problem
}

func (r request) sandboxID() string { return r.PathValue("id") }

// find returns the sandbox that the request's path names.
func (h *Handler) find(ctx context.Context, r request) (store.E2BSandbox, error) {
	return h.store.E2BSandbox(ctx, r.caller.Tenant.ID, r.sandboxID())
}

const maxControlBytes = 1 << 20

// read decodes the request's body. Each of others must point into it, at the options that kiln does not know.
func (r request) read(body any, others ...*otherOptions) error {
	if err := protocol.ReadJSON(r.Request, r.caller.Tenant.ID, maxControlBytes, body); err != nil {
		return err
	}
	for _, options := range others {
		if err := options.refuse(""); err != nil {
			return err
		}
	}
	return nil
}

// otherOptions gathers the members of an object that kiln has no field for.
type otherOptions map[string]jsontext.Value

// refuse names the first that asks for anything.
func (o otherOptions) refuse(prefix string) error {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		value := o[name].Clone()
		_ = value.Compact() // It has been read as JSON.
		if !slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(value)) {
			return protocol.Unsupported(prefix+name[:min(len(name), 100)], "leave it out")
		}
	}
	return nil
}

func isFalse(option *bool) bool { return option != nil && !*option }

func isTrue(option *bool) bool { return option != nil && *option }
