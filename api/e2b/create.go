package e2b

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"example.com/kiln/api/e2b/envd"
	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type createRequest struct {
	TemplateID string            `json:"templateID"`
	Timeout    *int64            `json:"timeout"`
	Metadata   map[string]string `json:"metadata"`
	EnvVars    map[string]string `json:"envVars"`
	CPUCount   int               `json:"cpuCount"`
	MemoryMB   int64             `json:"memoryMB"`

	AutoPause       bool  `json:"autoPause"`
	AutoPauseMemory *bool `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	PausedRetentionSeconds int64 `json:"pausedRetentionSeconds"`

	AllowInternet *bool `json:"allow_internet_access"`
	Network       struct {
		network
		// Servers on the sandbox's loopback are always within reach.
		ExposeLocalhostPorts *bool        `json:"exposeLocalhostPorts"`
		Others               otherOptions `json:",embed"`
	} `json:"network"`

	// Every sandbox is secure. The SDK itself starts the gateway for MCP, as a command.
	Secure bool           `json:"secure"`
	MCP    jsontext.Value `json:"mcp"`
	Others otherOptions   `json:",embed"`
}

func (body *createRequest) check() error {
	switch {
	case body.PausedRetentionSeconds < 0 || body.PausedRetentionSeconds > maxRetention:
		return protocol.Refusal(http.StatusBadRequest, "pausedRetentionSeconds: must be above 0, and at most the maximum of %d (30 days)", maxRetention)
	case isFalse(body.Network.ExposeLocalhostPorts):
		return protocol.Unsupported("network.exposeLocalhostPorts: false", "turn allowPublicTraffic off")
	case !httpguts.ValidHostHeader(strings.ReplaceAll(body.Network.MaskRequestHost, "${PORT}", "1")):
		return protocol.Refusal(http.StatusBadRequest, "network.maskRequestHost: is not a host")
	}
	for name, value := range body.Metadata {
		if strings.Contains(name+value, "\x00") {
			return protocol.Refusal(http.StatusBadRequest, "metadata: cannot hold a NUL character")
		}
	}
	if strings.Contains(strings.Join(body.Network.DenyOut, ""), "\x00") {
		return protocol.Refusal(http.StatusBadRequest, "network.denyOut: cannot hold a NUL character")
	}
	return body.Network.Others.refuse("network.")
}

func (h *Handler) create(ctx context.Context, r request) (any, error) {
	body := createRequest{TemplateID: jobs.DefaultImage}
	if err := cmp.Or(r.read(&body, &body.Others), body.check()); err != nil {
		return nil, err
	}
	timeout, err := h.timeoutOf(r.caller, body.Timeout)
	if err != nil {
		return nil, err
	}
	from, err := h.findTemplate(ctx, r.caller, body.TemplateID)
	if err != nil {
		return nil, err
	}
	job := from.job
	job.Env, job.Limits.CPUs, job.Limits.MemoryMB = body.EnvVars, jobs.Amount(body.CPUCount), jobs.Count(body.MemoryMB)
	wanted := newSandbox{
		E2BSandbox: store.E2BSandbox{Template: body.TemplateID, Metadata: body.Metadata, AutoPause: body.AutoPause},
		settings: settings{
			Timeout: timeout, AllowInternet: body.AllowInternet, Network: body.Network.network, AutoPauseMemory: !isFalse(body.AutoPauseMemory),
			AutoResume: body.AutoResume.Enabled, RetentionSeconds: cmp.Or(body.PausedRetentionSeconds, maxRetention),
		},
		job: job, image: from.image, idempotencyKey: r.Header.Get("Idempotency-Key"),
	}
	return h.start(ctx, r, wanted)
}

// newSandbox is a sandbox to start. Its id is still unknown, and so are its defaults and limits unless it is a fork.
type newSandbox struct {
	store.E2BSandbox
	settings       settings
	job            jobs.Job
	image          jobs.ImageConfig
	idempotencyKey string
}

// start returns once the sandbox can be used.
func (h *Handler) start(ctx context.Context, r request, box newSandbox) (_ connection, err error) {
	timeout := box.settings.Timeout
	if box.job.Metadata, err = json.Marshal(box.Metadata, protocol.Encoding); err != nil {
		return connection{}, err
	}
	box.ID = ""
	defer func() {
		if err != nil && box.ID != "" {
			h.abandon(ctx, r.caller, box.ID)
		}
	}()
	held, err := h.open(ctx, r.caller, box.idempotencyKey, box.job, box.settings, func(id string) { box.ID = id })
	if err != nil {
		return connection{}, err
	}
	spec := held.Spec()
	box.settings.Limits = spec.Inherited().Limits
	if box.settings.Defaults == (protocol.Defaults{}) {
		if box.settings.Defaults, err = h.findDefaults(ctx, r.caller, box.ID, &spec, box.image); err != nil {
			return connection{}, err
		}
	}
	if box.Settings, err = json.Marshal(box.settings); err != nil {
		return connection{}, err
	}
	if err := h.store.AddE2BSandbox(ctx, r.caller, box.E2BSandbox, seconds(timeout)); err != nil {
		return connection{}, err
	}
	box.HeldID = box.ID
	return h.connectionTo(ctx, r, box.E2BSandbox)
}

// abandon closes the held sandbox of a request that has failed, unless an equal request has come to use it.
func (h *Handler) abandon(ctx context.Context, caller store.Caller, id string) {
	hungUp := ctx.Err() != nil
	ctx, cancel := protocol.CleanUpContext(ctx)
	defer cancel()
	// Its worker may be preparing its image, which would start all over for each client that gives up too soon.
	if worker, err := h.store.SandboxWorker(ctx, caller.Tenant.ID, id); hungUp && err == nil && worker.WorkerID != "" {
		return
	}
	if _, err := h.store.E2BSandbox(ctx, caller.Tenant.ID, id); errors.Is(err, store.ErrNotFound) {
		h.dropHeld(ctx, caller, id)
	}
}

// e2bUser is the default user wherever an image has it, as base does.
const e2bUser = "user"

// findDefaults picks the image's own user, or else E2B's, or else root.
func (h *Handler) findDefaults(ctx context.Context, caller store.Caller, id string, spec *jobs.Job, image jobs.ImageConfig) (protocol.Defaults, error) {
	candidates := []string{""}
	if spec.CanChangeUser() {
		own, _, _ := strings.Cut(image.User, ":")
		candidates = []string{cmp.Or(own, e2bUser), jobs.UserRoot}
	}
	var err error
	for _, user := range candidates {
		home, statErr := h.live.Sandbox(caller, id).Files(user).Stat(ctx, "~")
		if refusal, ok := errors.AsType[*jobs.Problem](statErr); ok && refusal.Field == "user" {
			err = statErr
			continue
		}
		workdir := cmp.Or(spec.Workdir, image.Workdir)
		if statErr == nil && (workdir == "" || workdir == "/") {
			return protocol.Defaults{User: user, Workdir: path.Join(home.Dir, home.Name), InHome: true}, nil
		}
		if protocol.Errno(statErr) != "" { // The variable HOME names what is not there.
			statErr = nil
		}
		return protocol.Defaults{User: user, Workdir: cmp.Or(workdir, jobs.DefaultWorkdir)}, statErr
	}
	return protocol.Defaults{}, err
}

// identity is the part that every description of a sandbox has.
type identity struct {
	TemplateID string `json:"templateID"`
	SandboxID  string `json:"sandboxID"`
	// ClientID is the held sandbox that runs it, or last did.
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	// Without a domain, the SDKs would send their calls to E2B's own.
	Domain string `json:"domain"`
}

func (h *Handler) identify(r request, box store.E2BSandbox) identity {
	return identity{TemplateID: box.Template, SandboxID: box.ID, ClientID: box.HeldID, EnvdVersion: envd.Version, Domain: h.domainFor(r.Request)}
}

// connection is all that a client needs to use a sandbox.
type connection struct {
	identity
	EnvdAccessToken    string `json:"envdAccessToken"`
	TrafficAccessToken string `json:"trafficAccessToken"`
}

func (h *Handler) connectionTo(ctx context.Context, r request, box store.E2BSandbox) (connection, error) {
	tokens, err := h.store.IssueE2BTokens(ctx, r.caller, box.ID)
	return connection{h.identify(r, box), tokens.Access, tokens.Traffic}, err
}
