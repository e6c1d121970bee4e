package webhook

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

func TestAURLThatCanNeverBeReachedIsRefusedWithItsRemedy(t *testing.T) {
	opened := egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("169.254.0.0/16")}}
	for url, want := range map[string]string{
		"https://hooks.example.com/a?b=c": "",
		"http://user:pass@203.0.113.7:81": "",
		"http://1a.example.com":           "",
		"http://10.1.2.3/":                "",
		"http://10.2.2.3/":                "--webhook-allow 10.2.2.3/32",
		"http://127.0.0.1:9/":             "--webhook-allow 127.0.0.1/32",
		"http://LocalHost./":              "--webhook-allow 127.0.0.1/32",
		"http://a.localhost/":             "--webhook-allow 127.0.0.1/32",
		"http://[::1]/":                   "--webhook-allow ::1/128",
		"http://[::ffff:127.0.0.1]/":      "--webhook-allow 127.0.0.1/32",
		"http://example.com@127.0.0.1/":   "--webhook-allow 127.0.0.1/32",
		"http://169.254.1.1/":             "never allowed",
		"http://0.0.0.0/":                 "never allowed",
		"http://2130706433/":              "usual form",
		"http://0x7f.1/":                  "usual form",
		"http://example.com:65536/":       "port",
		"http://example.com/#\x00":        "control character",
		"ftp://example.com/":              "http or https",
	} {
		if err := CheckURL(opened, url); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
}

func TestRetriesSpreadOverThreeDays(t *testing.T) {
	var age, last time.Duration
	tries := 1
	for ; age < DefaultSchedule.GiveUpAfter; tries++ {
		pause := DefaultSchedule.pause(tries-1, 0)
		if pause < last/2 || pause > DefaultSchedule.Longest*5/4 {
			t.Fatalf("try %d: a pause of %s after one of %s", tries, pause, last)
		}
		age, last = age+pause, pause
	}
	if tries < 24 || tries > 32 {
		t.Errorf("%d tries", tries)
	}
	seen := map[time.Duration]bool{}
	for range 20 {
		pause := DefaultSchedule.pause(0, time.Minute)
		seen[pause] = true
		if pause < time.Minute || pause > 2*time.Minute {
			t.Errorf("asked for a minute, paused %s", pause)
		}
	}
	if len(seen) == 1 {
		t.Error("no jitter")
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "99999999999999999999999": maxRetryAfter, "-5": 0, "soon": 0, "": 0,
		now.Add(time.Hour).Format(http.TimeFormat): time.Hour, now.Add(-time.Hour).Format(http.TimeFormat): 0,
	} {
		if got := parseRetryAfter(header, now); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}

func TestHangingReceiversLeaveCapacityForOthers(t *testing.T) {
	receivers := func(tenants, origins, paths int) (all []store.Receiver) {
		for i := range tenants * origins * paths {
			all = append(all, store.Receiver{TenantID: int32(1 + i/paths/origins), ID: int64(1+i/paths)<<6 | int64(i%paths)})
		}
		return all
	}
	for name, c := range map[string]struct {
		hanging   []store.Receiver
		most      int
		neighbour store.Receiver
	}{
		"a path":        {receivers(1, 1, 1), maxPerReceiver, store.Receiver{TenantID: 1, ID: 1<<6 | 1}},
		"an origin":     {receivers(1, 1, 64), maxPerOrigin, store.Receiver{TenantID: 1, ID: 2 << 6}},
		"many origins":  {receivers(1, 50, 1), maxPerTenant, store.Receiver{TenantID: 1, ID: 999 << 6}},
		"a tenant":      {receivers(1, 500, 1), maxPerTenant * 3 / 2, store.Receiver{TenantID: 2, ID: 999 << 6}},
		"a few tenants": {receivers(8, 20, 1), maxPerSender, store.Receiver{TenantID: 9, ID: 999 << 6}},
	} {
		var inFlight []store.Receiver
		for range 2 {
			for receiver, count := range share(c.hanging, inFlight) {
				inFlight = append(inFlight, slices.Repeat([]store.Receiver{receiver}, count)...)
			}
		}
		if got := share(append(c.hanging, c.neighbour), inFlight); len(inFlight) != c.most || len(got) != 1 || got[c.neighbour] == 0 {
			t.Errorf("%s: %d under way, want %d; then started %v", name, len(inFlight), c.most, got)
		}
	}
}

func TestOnlyTheBulkIsLeftOutOfALargeEvent(t *testing.T) {
	text := func(kib int) string { return strings.Repeat("x", kib<<10) }
	for want, data := range map[string]map[string]any{
		"":                     {"stdout": text(255)},
		"stdout":               {"stdout": text(256), "stderr": text(2)},
		"cases stderr":         {"stdout": text(100), "stderr": text(200), "cases": []string{text(300)}},
		"stdout stdout_base64": {"stdout": text(120), "stdout_base64": text(160)},
		"report":               {"metadata": text(200), "report": text(100)},
		"metadata":             {"metadata": text(300)},
	} {
		data["id"], data["status"] = "a", "ok"
		raw, _ := json.Marshal(data)
		body, err := fit(jobs.WebhookEvent{Type: jobs.WebhookJobDone, Data: raw}, nil)
		var event struct{ Data map[string]any }
		if err != nil || len(body) > MaxBodyBytes || json.Unmarshal(body, &event) != nil {
			t.Fatalf("%s: %d bytes, %v", want, len(body), err)
		}
		var omitted []string
		names, _ := event.Data["omitted"].([]any)
		for _, name := range names {
			omitted = append(omitted, name.(string))
		}
		if strings.Join(omitted, " ") != want {
			t.Errorf("omitted %q, want %q", omitted, want)
		}
		for name := range data {
			if _, kept := event.Data[name]; kept == slices.Contains(omitted, name) {
				t.Errorf("%s: %s is kept: %v", want, name, kept)
			}
		}
	}
}
