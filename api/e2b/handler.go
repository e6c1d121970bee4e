// Package e2b translates E2B's protocol into calls on held sandboxes, so that E2B's SDKs work unchanged.
//
// The protocol has three parts. This package has the control routes, which take an API key, and finds the sandbox
// for the other two, which take a sandbox's token: package envd has processes and files, and package interpreter runs code.
package e2b

import (
	"cmp"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/e2b/envd"
	"example.com/kiln/api/e2b/interpreter"
	"example.com/kiln/api/live"
	"example.com/kiln/api/watch"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// DefaultDiskMB is the disk of a sandbox, which the protocol has no way to ask for.
const DefaultDiskMB = 2048

// Config holds the routes' dependencies and settings.
type Config struct {
	Gate    *admit.Gate
	Watcher *watch.Watcher
	// Domain is the one beneath which each port of a sandbox has a host, with the port of the API if a URL needs that.
	// If it is localhost, a request for the host api.DOMAIN gets that domain instead.
	Domain string
	// DiskMB defaults to DefaultDiskMB. It is lowered to a tenant's maximum.
	DiskMB jobs.Count
	Log    *slog.Logger
}

// Handler serves the protocol. Any number may share one database.
type Handler struct {
	Config
	store *store.Store
	live  *live.Client
	envd  *envd.Handler
	// control has the routes that take an API key, and inside those of envd and the interpreter.
	control, inside *http.ServeMux
	// searches bounds the searches for the sandbox of a signed URL, which anyone can cause.
	searches *semaphore.Weighted
	// largeCalls has a protocol.Sandbox's LargeCalls for each tenant's id.
	largeCalls sync.Map
}

// New returns a handler. Run must be called, and Close afterwards.
func New(config Config) *Handler {
	config.Log, config.DiskMB = cmp.Or(config.Log, slog.Default()), cmp.Or(config.DiskMB, DefaultDiskMB)
	h := &Handler{
		Config: config, store: config.Gate.Store, live: live.New(config.Gate, config.Log), envd: envd.New(config.Log),
		control: http.NewServeMux(), inside: http.NewServeMux(), searches: semaphore.NewWeighted(2),
	}
	h.addControlRoutes()
	h.inside.HandleFunc("GET /health", h.serveHealth)
	for _, path := range envd.Paths {
		h.inside.HandleFunc(path, h.serveEnvd)
	}
	for _, path := range interpreter.Paths {
		h.inside.HandleFunc(path, h.serveInterpreter)
	}
	return h
}

// Close breaks off all calls into sandboxes.
func (h *Handler) Close() { h.live.Close() }

// The ports at which the SDKs expect envd and the interpreter.
var ownPorts = []string{"", "49983", "49999"}

// address is the port of a sandbox that a request is for. Both are empty if it names none.
type address struct {
	id, port string
	// ownHost says that the request's host is that port's alone.
	ownHost bool
}

var hostPattern = regexp.MustCompile(`^([0-9]{1,5})-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.`)

func addressOf(r *http.Request) address {
	if parts := hostPattern.FindStringSubmatch(strings.ToLower(r.Host)); parts != nil {
		return address{id: parts[2], port: parts[1], ownHost: true}
	}
	return address{id: r.Header.Get("E2b-Sandbox-Id"), port: r.Header.Get("E2b-Sandbox-Port")}
}

// Claims says whether a request is one of the protocol's. Its paths lie at the root, where no native route has them.
func (h *Handler) Claims(r *http.Request) bool {
	_, control := h.control.Handler(r)
	_, inside := h.inside.Handler(r)
	return control != "" || inside != "" || addressOf(r).id != ""
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to := addressOf(r)
	switch _, inside := h.inside.Handler(r); {
	case to.id != "" && !slices.Contains(ownPorts, to.port):
		h.servePort(w, r, to)
	case to.id != "" || inside != "":
		h.inside.ServeHTTP(w, r)
	default:
		h.control.ServeHTTP(w, r)
	}
}

// domainFor returns the domain of the sandboxes that a request makes or finds.
func (h *Handler) domainFor(r *http.Request) string {
	if domain, ok := strings.CutPrefix(r.Host, "api."); ok && strings.HasPrefix(h.Domain, "localhost:") {
		return domain
	}
	return h.Domain
}
