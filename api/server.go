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
	"sync/atomic"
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
	"example.com/kiln/internal/tracing"
	"example.com/kiln/store"
)

// Config holds a server's dependencies and settings. The caller closes the dependencies.
type Config struct {
	Gate    *admit.Gate
	Watcher *watch.Watcher
	// Mounts holds handlers by path prefix, such as "/judge0/". They see the whole path and
	// check keys themselves. A request's context ends shortly before a stopping server gives up on it.
	Mounts map[string]http.Handler
	// Claimant, if set, gets the requests that it claims, in place of any route. A request's context ends when the server closes its port.
	Claimant Claimant
	// Version appears in the OpenAPI document.
	Version string
	// MaxStall is how long a client may keep a body or an answer waiting. The default is 30 seconds.
	MaxStall time.Duration
	// ShutdownDelay is how long a stopping server goes on while /readyz fails, for load balancers to notice.
	ShutdownDelay time.Duration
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

	shutdownDelay time.Duration
	// leaving is set when the server starts to shut down. serving ends when it closes its port, and mountsServing some time later.
	leaving                atomic.Bool
	serving, mountsServing context.Context
	stop, stopMounts       context.CancelFunc
}

// New returns a server with all of its routes.
func New(config Config) *Server {
	s := &Server{
		gate: config.Gate, store: config.Gate.Store, watcher: config.Watcher, mux: http.NewServeMux(), claimant: config.Claimant, shutdownDelay: config.ShutdownDelay,
		maxStall: cmp.Or(config.MaxStall, defaultMaxStall), log: cmp.Or(config.Log, slog.Default()),
		budget: budget.New(readBudgetBytes), spoolQuota: spool.NewQuota(maxTenantSpoolBytes, maxSpoolBytes),
	}
	s.live = live.New(s.gate, s.log)
	s.serving, s.stop = context.WithCancel(context.Background())
	s.mountsServing, s.stopMounts = context.WithCancel(context.Background())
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
	s.addCaseRoute()
	s.addSummaryRoute()
	s.addPullRoute()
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
		s.mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) { serveWhile(s.mountsServing, handler, w, r) })
	}
	return s
}

func serveWhile(serving context.Context, handler http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := endingWith(r.Context(), serving)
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
	if s.leaving.Load() && r.Header.Get("Upgrade") == "" {
		w.Header().Set("Connection", "close")
	}
	r = r.WithContext(tracing.Continue(r.Context(), r.Header.Get(tracing.Header)))
	if s.claimant != nil && s.claimant.Claims(r) {
		serveWhile(s.serving, s.claimant, w, r)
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
