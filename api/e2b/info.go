package e2b

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type sandboxInfo struct {
	identity
	State      string            `json:"state"`
	Metadata   map[string]string `json:"metadata"`
	StartedAt  time.Time         `json:"startedAt"`
	EndAt      time.Time         `json:"endAt"`
	CPUCount   int               `json:"cpuCount"`
	MemoryMB   jobs.Count        `json:"memoryMB"`
	DiskSizeMB jobs.Count        `json:"diskSizeMB"`

	PausedRetentionSeconds int64 `json:"pausedRetentionSeconds"`
	// ExpiresAt is null, never absent, unless it is paused.
	ExpiresAt     *time.Time `json:"expiresAt"`
	AllowInternet *bool      `json:"allowInternetAccess"`
	Network       network    `json:"network"`
	Lifecycle     lifecycle  `json:"lifecycle"`
}

type lifecycle struct {
	AutoResume bool   `json:"autoResume"`
	OnTimeout  string `json:"onTimeout"`
}

func wholeCPUs(limits jobs.Limits) int { return int(math.Ceil(float64(limits.CPUs))) }

func (h *Handler) describe(r request, box store.E2BSandbox) (sandboxInfo, error) {
	settings, err := settingsOf(box)
	info := sandboxInfo{
		identity: h.identify(r, box), State: "running", Metadata: box.Metadata, StartedAt: box.StartedAt.UTC(), EndAt: box.EndAt.UTC(),
		CPUCount: wholeCPUs(settings.Limits), MemoryMB: settings.Limits.MemoryMB, DiskSizeMB: settings.Limits.DiskMB,
		PausedRetentionSeconds: settings.RetentionSeconds, ExpiresAt: box.ExpiresAt, AllowInternet: settings.AllowInternet, Network: settings.Network,
		Lifecycle: lifecycle{AutoResume: settings.AutoResume, OnTimeout: "kill"},
	}
	if box.Paused {
		info.State = "paused"
	}
	if box.AutoPause {
		info.Lifecycle.OnTimeout = "pause"
	}
	return info, err
}

func (h *Handler) info(ctx context.Context, r request) (any, error) {
	box, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	return h.describe(r, box)
}

func (h *Handler) list(ctx context.Context, r request) (any, error) {
	filter, err := filterOf(r.URL.Query())
	if err != nil {
		return nil, err
	}
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	boxes, next, err := h.store.E2BSandboxes(ctx, r.caller.Tenant.ID, filter, page)
	infos := make([]sandboxInfo, len(boxes))
	for i := 0; i < len(boxes) && err == nil; i++ {
		infos[i], err = h.describe(r, boxes[i])
	}
	r.setNextPage(next)
	return infos, err
}

func badParameter(name, want string) error {
	return protocol.Refusal(http.StatusBadRequest, "%s: must be %s", name, want)
}

func filterOf(query url.Values) (filter store.E2BFilter, err error) {
	filter.Template, filter.OldestFirst = query.Get("template"), query.Get("order") == "asc"
	if !slices.Contains([]string{"", "asc", "desc"}, query.Get("order")) {
		return filter, badParameter("order", "asc or desc")
	}
	if after := query.Get("startedAfter"); after != "" {
		if filter.StartedAfter, err = time.Parse(time.RFC3339, after); err != nil {
			return filter, badParameter("startedAfter", "a time with its zone, such as 2026-01-31T12:00:00Z")
		}
	}
	states := strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	running, paused := slices.Contains(states, "running"), slices.Contains(states, "paused")
	if slices.ContainsFunc(states, func(state string) bool { return state != "running" && state != "paused" }) {
		return filter, badParameter("state", "running, paused or both")
	}
	if running != paused {
		filter.Paused = &paused
	}
	filter.Metadata, err = metadataOf(query.Get("metadata"))
	return filter, err
}

// metadataOf reads a filter on metadata. That is a query of its own, whose parts the SDKs have escaped once more.
func metadataOf(text string) (map[string]string, error) {
	pairs, err := url.ParseQuery(text)
	metadata := map[string]string{}
	for name := range pairs {
		key, keyErr := url.PathUnescape(name)
		value, valueErr := url.PathUnescape(pairs.Get(name))
		metadata[key], err = value, errors.Join(err, keyErr, valueErr)
		if strings.Contains(key+value, "\x00") || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, badParameter("metadata", "text without a NUL character")
		}
	}
	if err != nil {
		return nil, badParameter("metadata", "escaped pairs, such as user=ada&app=demo")
	}
	return metadata, nil
}

// maxPage is E2B's own.
const maxPage = 100

func (r request) page() (store.Page, error) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxPage)))
	if err != nil || limit < 1 || limit > maxPage {
		return store.Page{}, badParameter("limit", "from 1 to the maximum of "+strconv.Itoa(maxPage))
	}
	return store.Page{Cursor: query.Get("nextToken"), Limit: limit}, nil
}

func (r request) setNextPage(token string) {
	if token != "" {
		r.header.Set("X-Next-Token", token)
	}
}
