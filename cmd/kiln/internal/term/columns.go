package term

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/store"
)

// BatchColumns are those of `kiln status`.
var BatchColumns = Columns[jobs.BatchStatus]{
	header: []string{"BATCH", "NAME", "CREATED", "STATE", "DONE", "VERDICTS"},
	cells: func(b jobs.BatchStatus) []string {
		return []string{b.ID, Shorten(b.Name, 32), LocalTime(b.CreatedAt), string(b.State), fmt.Sprintf("%d/%d", b.Done, b.Total), VerdictCounts(b.Verdicts)}
	},
}

// ResultColumns are those of `kiln results`.
var ResultColumns = Columns[jobs.Result]{
	header: []string{"JOB", "NAME", "OUTCOME", "WALL", "MESSAGE"},
	cells: func(r jobs.Result) []string {
		wall := ""
		if r.State == jobs.StateDone {
			wall = fmt.Sprintf("%d ms", r.Usage.WallMS)
		}
		return []string{r.ID, Shorten(r.Name, 32), Outcome(&r), wall, Shorten(r.Message, 100)}
	},
}

// RunColumns are those of `kiln run --table`.
var RunColumns = Columns[jobs.Result]{
	header:  []string{"NAME", "OUTCOME", "WALL", "DETAIL"},
	maxRows: 10_000,
	cells: func(r jobs.Result) []string {
		return []string{Shorten(cmp.Or(r.Name, r.ID), 36), Outcome(&r), fmt.Sprintf("%d ms", r.Usage.WallMS), Shorten(detail(&r), 120)}
	},
}

// detail says in one line what a job did: why it failed, or else what it printed.
func detail(r *jobs.Result) string {
	if r.Status == jobs.StatusRuntimeError {
		stderr := strings.TrimSpace(r.Stderr)
		lastLine := stderr[strings.LastIndexByte(stderr, '\n')+1:]
		return strings.TrimSpace(r.Message + " " + lastLine)
	}
	stdout := strings.TrimSpace(r.Stdout)
	if r.Message != "" || stdout == "" {
		return r.Message
	}
	return fmt.Sprintf("It printed %.120q.", stdout)
}

// AuditColumns are those of `kiln audit`.
var AuditColumns = Columns[jobs.AuditEvent]{
	header:  []string{"TIME", "TENANT", "JOB", "ATTEMPT", "EVENT", "ACTOR", "DETAIL"},
	maxRows: 10_000,
	cells: func(e jobs.AuditEvent) []string {
		when := e.Time.Local().Format("2006-01-02 15:04:05.000")
		return []string{when, e.Tenant, e.JobID, strconv.Itoa(e.Attempt), string(e.Kind), e.Actor, pairs(e.Detail)}
	},
}

// pairs formats an object as name=value words.
func pairs(object map[string]any) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value, _ := json.Marshal(object[name], json.Deterministic(true))
		words = append(words, fmt.Sprintf("%s=%s", name, Shorten(string(value), 80)))
	}
	return strings.Join(words, " ")
}

// DeliveryColumns are those of `kiln webhook`.
var DeliveryColumns = Columns[jobs.Delivery]{
	header: []string{"DELIVERY", "TYPE", "OF", "CREATED", "STATE", "TRIES", "URL", "LAST ERROR"},
	cells: func(d jobs.Delivery) []string {
		lastError := ""
		if len(d.History) > 0 {
			lastError = d.History[len(d.History)-1].Error
		}
		return []string{d.ID, string(d.Type), cmp.Or(d.JobID, d.BatchID), LocalTime(d.CreatedAt), string(d.State), strconv.Itoa(d.Tries), Shorten(d.URL, 48), lastError}
	},
}

// KeyColumns are those of `kiln key`.
var KeyColumns = Columns[store.Key]{
	header: []string{"KEY", "TENANT", "NAME", "SCOPES", "CREATED", "REVOKED"},
	cells: func(key store.Key) []string {
		var scopes []string
		for _, scope := range key.Scopes {
			scopes = append(scopes, string(scope))
		}
		revoked := ""
		if key.RevokedAt != nil {
			revoked = LocalTime(*key.RevokedAt)
		}
		return []string{key.ID, key.Tenant, key.Name, strings.Join(scopes, ","), LocalTime(key.CreatedAt), revoked}
	},
}

// TenantColumns are those of `kiln tenant`.
var TenantColumns = Columns[store.Tenant]{
	header: []string{"TENANT", "ISOLATION", "MAX QUEUED", "MAX RUNNING", "REDIS", "ROOT", "NETWORK", "MAX LIMITS"},
	cells: func(t store.Tenant) []string {
		limits, _ := json.Marshal(t.MaxLimits) // They were read from JSON.
		return []string{
			t.Name, string(t.Isolation), capOrDash(t.MaxQueued), capOrDash(t.MaxRunning), strconv.FormatBool(t.AllowRedis), strconv.FormatBool(!t.DenyRoot),
			cmp.Or(strings.Join(t.NetworkAllow, ","), "-"), string(limits),
		}
	},
}

func capOrDash(most int) string {
	if most == 0 {
		return "-"
	}
	return strconv.Itoa(most)
}

// TenantUsage is one item of `kiln tenant usage`.
type TenantUsage struct {
	Tenant string `json:"tenant"`
	jobs.UsageTotals
}

// UsageColumns are those of `kiln tenant usage`.
var UsageColumns = Columns[TenantUsage]{
	header: []string{"TENANT", "JOBS", "WALL", "CPU"},
	cells: func(u TenantUsage) []string {
		wall, cpu := time.Duration(u.WallMS)*time.Millisecond, time.Duration(u.CPUMS)*time.Millisecond
		return []string{u.Tenant, strconv.FormatInt(u.Jobs, 10), wall.String(), cpu.String()}
	},
}

// ImageColumns are those of `kiln image list`.
var ImageColumns = Columns[image.Info]{
	header: []string{"NAME", "DIGEST", "SIZE", "CREATED", "SOURCE"},
	cells: func(info image.Info) []string {
		if info.Digest == "" && image.IsBuiltIn(info.Name) {
			return []string{info.Name, "-", "-", "on first use", info.Source}
		}
		if info.Digest == "" {
			return []string{info.Name, "-", "-", "-", info.Source}
		}
		size := fmt.Sprintf("%.1f MB", float64(info.Size)/1e6)
		return []string{info.Name, info.Digest[:len("sha256:")+12], size, info.Created.Local().Format(time.DateTime), info.Source}
	},
}

// LoginColumns are those of `kiln registry`.
var LoginColumns = Columns[jobs.RegistryLogin]{
	header: []string{"REGISTRY", "USER", "CREATED"},
	cells: func(login jobs.RegistryLogin) []string {
		return []string{login.Registry, login.Username, login.Created.Local().Format(time.DateTime)}
	},
}
