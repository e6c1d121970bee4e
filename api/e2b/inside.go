package e2b

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/api/e2b/envd"
	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/api/e2b/interpreter"
	"example.com/kiln/api/live"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/store"
)

// These are the requests that go into a sandbox. They carry one of its tokens, and act in the name of the key that got it.

const accessHeader, trafficHeader = "X-Access-Token", "E2b-Traffic-Access-Token"

// serveHealth needs no token, and wakes no sandbox.
func (h *Handler) serveHealth(w http.ResponseWriter, r *http.Request) {
	access, err := h.store.E2BAccessAsCreator(r.Context(), addressOf(r).id)
	switch {
	case err != nil:
		protocol.WriteProblem(w, protocol.ExplainCall(r.Context(), h.Log, err))
	case access.Sandbox.Paused:
		protocol.WriteProblem(w, protocol.NotRunning())
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (h *Handler) serveEnvd(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodOptions && r.URL.Query().Has("signature") {
		for _, name := range []string{"Origin", "Methods", "Headers"} {
			w.Header().Set("Access-Control-Allow-"+name, "*")
		}
		return
	}
	find := h.withTokens(r, store.E2BTokens{Access: r.Header.Get(accessHeader)})
	if r.URL.Path == "/files" && r.URL.Query().Has("signature") && r.Header.Get(accessHeader) == "" {
		w.Header().Set("Access-Control-Allow-Origin", "*") // Such a URL is made to be handed to a browser.
		find = h.withSignature(r)
	}
	if problem := h.enter(r, find, func(r *http.Request, box entered) error {
		h.envd.Serve(w, r, box.Sandbox)
		return nil
	}); problem != nil {
		envd.Refuse(w, r, problem)
	}
}

func (h *Handler) serveInterpreter(w http.ResponseWriter, r *http.Request) {
	tokens := store.E2BTokens{Access: r.Header.Get(accessHeader)}
	if r.URL.Path != interpreter.ExecutePath {
		tokens.Traffic = r.Header.Get(trafficHeader) // The SDKs send no other to manage contexts.
	}
	if problem := h.enter(r, h.withTokens(r, tokens), func(r *http.Request, box entered) error {
		interpreter.Serve(w, r, box.Sandbox, h.Log)
		return nil
	}); problem != nil {
		interpreter.Refuse(w, problem)
	}
}

// servePort passes a request to a server in the sandbox.
func (h *Handler) servePort(w http.ResponseWriter, r *http.Request, to address) {
	number, err := strconv.ParseUint(to.port, 10, 16)
	if err != nil || number == 0 {
		protocol.WriteProblem(w, protocol.Refusal(http.StatusBadRequest, "the port must be between 1 and 65535"))
		return
	}
	// The way out of the sandbox is not for those who can only come in.
	if r.Method == http.MethodConnect || uint16(number) == netip.MustParseAddrPort(wire.ProxyAddress).Port() {
		protocol.WriteProblem(w, protocol.Refusal(http.StatusForbidden, "CONNECT and the port of the sandbox's proxy are not served"))
		return
	}
	if problem := h.enter(r, h.withTraffic(r), func(r *http.Request, box entered) error {
		for _, name := range []string{accessHeader, trafficHeader} {
			r.Header.Del(name)
		}
		port := live.Port{Number: uint16(number), Path: r.URL.EscapedPath()}
		if to.ownHost {
			port.OwnHost = cmp.Or(strings.ReplaceAll(box.settings.Network.MaskRequestHost, "${PORT}", to.port), r.Host)
		}
		return box.Proxy(w, r, port)
	}); problem != nil {
		protocol.WriteProblem(w, problem)
	}
}

// finder returns the sandbox that a request may reach.
type finder func(context.Context) (store.E2BAccess, error)

func (h *Handler) withTokens(r *http.Request, tokens store.E2BTokens) finder {
	id := addressOf(r).id
	return func(ctx context.Context) (store.E2BAccess, error) {
		if id == "" {
			return store.E2BAccess{}, protocol.Refusal(http.StatusUnauthorized, "the request names no sandbox; send E2b-Sandbox-Id and %s", accessHeader)
		}
		access, err := h.store.E2BAccessByToken(ctx, id, tokens)
		if !errors.Is(err, store.ErrNotFound) {
			return access, err
		}
		if _, err := h.store.E2BAccessAsCreator(ctx, id); err != nil {
			return access, err
		}
		return access, protocol.Refusal(http.StatusUnauthorized, "the sandbox's access token is missing or wrong")
	}
}

// withTraffic lets anyone who knows a sandbox's id reach its ports, unless it was created without public traffic.
func (h *Handler) withTraffic(r *http.Request) finder {
	return func(ctx context.Context) (store.E2BAccess, error) {
		if token := r.Header.Get(trafficHeader); token != "" {
			access, err := h.withTokens(r, store.E2BTokens{Traffic: token})(ctx)
			if protocol.HasStatus(err, http.StatusUnauthorized) {
				err = protocol.Refusal(http.StatusForbidden, "%s is wrong", trafficHeader)
			}
			return access, err
		}
		access, err := h.store.E2BAccessAsCreator(ctx, addressOf(r).id)
		if err != nil {
			return access, err
		}
		settings, err := settingsOf(access.Sandbox)
		if err == nil && isFalse(settings.Network.AllowPublicTraffic) {
			err = protocol.Refusal(http.StatusForbidden, "the sandbox takes no public traffic; send %s", trafficHeader)
		}
		return access, err
	}
}

const maxUserBytes = 65

// withSignature checks a signed URL. On the API's own host that names no sandbox, so only the signature can find it.
func (h *Handler) withSignature(r *http.Request) finder {
	query, operation := r.URL.Query(), "read"
	if r.Method == http.MethodPost {
		operation = "write"
	}
	// Only the user that is signed may count.
	r.Header.Del("Authorization")
	return func(ctx context.Context) (access store.E2BAccess, err error) {
		wrong := protocol.Refusal(http.StatusUnauthorized, "the signature is wrong, or its sandbox has ended")
		hash, err := base64.RawStdEncoding.DecodeString(strings.TrimPrefix(query.Get("signature"), "v1_"))
		if err != nil || strings.Contains(query.Get("username"), ":") || len(query.Get("username")) > maxUserBytes ||
			jobs.CheckFilePath("path", cmp.Or(query.Get("path"), "-")) != nil {
			return access, wrong
		}
		expiry := ""
		if query.Has("signature_expiration") {
			seconds, err := strconv.ParseInt(query.Get("signature_expiration"), 10, 64)
			if err != nil || seconds < time.Now().Unix() {
				return access, protocol.Refusal(http.StatusUnauthorized, "signature is already expired")
			}
			expiry = ":" + strconv.FormatInt(seconds, 10)
		}
		if addressOf(r).id == "" {
			if err := h.searches.Acquire(ctx, 1); err != nil {
				return access, err
			}
			defer h.searches.Release(1)
		}
		access, err = h.store.E2BAccessBySignature(ctx, addressOf(r).id, query.Get("path")+":"+operation+":"+query.Get("username")+":", expiry, hash)
		if errors.Is(err, store.ErrNotFound) {
			err = wrong
		}
		return access, err
	}
}

// entered is a running sandbox.
type entered struct {
	protocol.Sandbox
	settings settings
}

// recheckInterval is how soon a stream ends after its key is revoked.
const recheckInterval = 15 * time.Second

// enter finds a request's sandbox, resumes it if traffic may do so, and calls serve. It returns a problem if nothing has been written.
func (h *Handler) enter(r *http.Request, find finder, serve func(*http.Request, entered) error) *jobs.Problem {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	access, err := find(ctx)
	var box entered
	if err == nil {
		box, err = h.wake(ctx, access)
	}
	if err == nil {
		go func() {
			for sleep.For(ctx, recheckInterval) {
				if revoked, _ := h.store.IsRevoked(ctx, access.Caller.Key); revoked { // A stream outlasts an outage of Postgres.
					cancel()
				}
			}
		}()
		err = serve(r.WithContext(ctx), box)
	}
	if err == nil {
		return nil
	}
	return protocol.ExplainCall(ctx, h.Log, err)
}

func (h *Handler) wake(ctx context.Context, access store.E2BAccess) (entered, error) {
	caller, box := access.Caller, access.Sandbox
	if caller.Key.RevokedAt != nil {
		return entered{}, protocol.Refusal(http.StatusUnauthorized, "the API key that this access belongs to has been revoked")
	}
	settings, err := settingsOf(box)
	switch {
	case err != nil || !box.Paused:
	case settings.AutoResume:
		box, err = h.connect(ctx, caller, box, min(max(settings.Timeout, defaultTimeout), h.maxTimeout(caller)))
	default:
		err = protocol.NotRunning()
	}
	large, _ := h.largeCalls.LoadOrStore(caller.Tenant.ID, semaphore.NewWeighted(maxLargeCalls))
	return entered{settings: settings, Sandbox: protocol.Sandbox{
		Sandbox: h.live.Sandbox(caller, box.HeldID), Tenant: caller.Tenant.ID, Defaults: settings.Defaults, LargeCalls: large.(*semaphore.Weighted),
		Confirm: func(ctx context.Context) error {
			if runs, err := h.store.E2BStillRuns(ctx, box); err == nil && !runs { // What is done stands during an outage of Postgres.
				return store.ErrNotFound
			}
			return nil
		},
	}}, err
}

// maxLargeCalls is how many calls of one tenant may each hold tens of megabytes at a time.
const maxLargeCalls = 4
