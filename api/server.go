// Package api is kiln's HTTP API: its routes, their OpenAPI document, and who
// may call them. Jobs enter through package admit; nothing is run here.
package api

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/dashboard"
	"example.com/kiln/api/live"
	"example.com/kiln/api/watch"
	"example.com/kiln/internal/budget"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/internal/spool"
	"example.com/kiln/store"
)

// Config holds a server's dependencies and settings. The caller closes the dependencies.
type Config struct {
	Gate    *admit.Gate
	Watcher *watch.Watcher
	// Mounts holds handlers by path prefix, such as "/judge0/". They see the whole path and
	// check keys themselves. A request's context ends when the server starts to shut down.
	Mounts map[string]http.Handler
	// Claimant, if set, gets the requests that it claims, in place of any route. It is otherwise like one of Mounts.
	Claimant Claimant
	// Version appears in the OpenAPI document.
	Version string
	// MaxStall is how long a client may keep a body or an answer waiting. The default is 30 seconds.
	MaxStall time.Duration
	// Log defaults to slog.Default. No key, path or body is ever logged.
	Log *slog.Logger
}

// Claimant is a handler whose requests no path prefix can describe.
type Claimant interface {
	http.Handler
	Claims(*http.Request) bool
}

// Server answers HTTP requests. Any number may share one database.
type Server struct {
	gate       *admit.Gate
	store      *store.Store
	watcher    *watch.Watcher
	live       *live.Client
	maxStall   time.Duration
	log        *slog.Logger
	budget     *budget.Budget
	spoolQuota *spool.Quota

	claimant Claimant
	mux      *http.ServeMux
	huma     huma.API
	// serving ends when the server starts to shut down.
	serving context.Context
	stop    context.CancelFunc
}

// New returns a server with all of its routes.
func New(config Config) *Server {
	s := &Server{
		gate: config.Gate, store: config.Gate.Store, watcher: config.Watcher, mux: http.NewServeMux(), claimant: config.Claimant,
		maxStall: cmp.Or(config.MaxStall, defaultMaxStall), log: cmp.Or(config.Log, slog.Default()),
		budget: budget.New(readBudgetBytes), spoolQuota: spool.NewQuota(maxTenantSpoolBytes, maxSpoolBytes),
	}
	s.live = live.New(s.gate, s.log)
	s.serving, s.stop = context.WithCancel(context.Background())
	s.huma = humago.New(wildcardMux{s.mux}, humaConfig(cmp.Or(config.Version, "(devel)")))

	s.addJobRoutes()
	s.addDownloadRoutes()
	s.addBatchRoutes()
	s.addResultRoutes()
	s.addRewardRoutes()
	s.addBlobRoutes()
	s.addEventRoutes()
	s.addSandboxRoutes()
	s.addSnapshotRoutes()
	s.addImageRoutes()
	s.addRegistryRoutes()
	s.addProcessRoutes()
	s.addFileRoutes()
	s.addPortRoute()
	s.addInputRoutes()
	s.addRerunRoutes()
	s.addGridRoutes()
	s.addActivityRoutes()
	s.addAuditRoutes()
	s.addDeliveryRoutes()
	s.addMetricsRoute()
	s.addServiceRoutes()
	finishSchemas(s.huma.OpenAPI().Components.Schemas)

	dashboard.Mount(s.mux)
	for prefix, handler := range config.Mounts {
		s.mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) { s.serveWith(handler, w, r) })
	}
	return s
}

func (s *Server) serveWith(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := s.whileServing(r.Context())
	defer cancel()
	handler.ServeHTTP(w, r.WithContext(ctx))
}

func humaConfig(version string) huma.Config {
	format := huma.Format{Marshal: writeJSON}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info: &huma.Info{Title: "kiln", Version: version, Description: "Runs untrusted code in fresh sandboxes, in batches."},
			Components: &huma.Components{
				Schemas:         newRegistry(),
				SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats:       map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat: "application/json",
		// A misspelt filter must not look like a filter that matched everything.
		RejectUnknownQueryParameters: true,
	}
}

func writeJSON(w io.Writer, value any) error {
	if err := jsonstream.Write(w, value, json.Deterministic(true)); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// wildcardMux lets a last parameter named path hold slashes, which OpenAPI has no way to say.
type wildcardMux struct{ *http.ServeMux }

func (m wildcardMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.ServeMux.HandleFunc(strings.Replace(pattern, "/{path}", "/{path...}", 1), handler)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w, r, finish := pace(w, r, s.maxStall)
	defer finish()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if s.claimant != nil && s.claimant.Claims(r) {
		s.serveWith(s.claimant, w, r)
		return
	}
	if _, pattern := s.mux.Handler(r); pattern == "" {
		w = unroutedWriter{w}
	}
	s.withinBudget(w, r, s.mux)
}

// unroutedWriter replaces the router's plain-text 404 and 405 with problem documents.
type unroutedWriter struct{ http.ResponseWriter }

func (w unroutedWriter) WriteHeader(status int) {
	refusal := problem(http.StatusNotFound, "there is no such route; /openapi.json lists them")
	if status == http.StatusMethodNotAllowed {
		refusal = problem(status, "this route takes only %s", w.Header().Get("Allow"))
	}
	writeProblem(w.ResponseWriter, refusal)
}

func (unroutedWriter) Write(text []byte) (int, error) { return len(text), nil }

// whileServing returns a context for waiting, which ends when the server starts to shut down.
func (s *Server) whileServing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unregister := context.AfterFunc(s.serving, cancel)
	return ctx, func() {
		unregister()
		cancel()
	}
}
