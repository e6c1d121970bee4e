package e2b

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"
)

type sample struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int       `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	// MemCache is zero, since the cache of files is the host's.
	MemCache  int64 `json:"memCache"`
	DiskUsed  int64 `json:"diskUsed"`
	DiskTotal int64 `json:"diskTotal"`
}

// sampleSeconds is how far a range may end before the present, and still get its sample. A client's "now" has passed when it arrives.
const sampleSeconds = 5

// metrics answers with one sample, of the present. kiln keeps no earlier ones.
func (h *Handler) metrics(ctx context.Context, r request) (any, error) {
	query, now := r.URL.Query(), time.Now().UTC().Truncate(time.Second)
	start, startErr := strconv.ParseInt(cmp.Or(query.Get("start"), "0"), 10, 64)
	end, endErr := strconv.ParseInt(cmp.Or(query.Get("end"), strconv.Itoa(math.MaxInt64)), 10, 64)
	if startErr != nil || endErr != nil {
		return nil, badParameter("start and end", "Unix seconds")
	}
	box, err := h.find(ctx, r)
	if err != nil || box.Paused || now.Unix() < start || now.Unix()-sampleSeconds > end {
		return []sample{}, err
	}
	settings, err := settingsOf(box)
	if err != nil {
		return nil, err
	}
	usage, err := h.live.Sandbox(r.caller, box.HeldID).Usage(ctx)
	limits := settings.Limits
	return []sample{{
		Timestamp: now, TimestampUnix: now.Unix(), CPUCount: wholeCPUs(limits), CPUUsedPct: min(100*usage.Cores/float64(limits.CPUs), 100),
		MemUsed: min(usage.MemoryBytes, limits.MemoryMB.Bytes()), MemTotal: limits.MemoryMB.Bytes(), DiskUsed: usage.DiskBytes, DiskTotal: limits.DiskMB.Bytes(),
	}}, err
}
