package host

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCapacityOversubscribesOnlyWhenAsked(t *testing.T) {
	const gib = 1 << 30
	for _, test := range []struct {
		slots, cores int
		memory       int64
		cpus         float64
		defaultJobs  int64
	}{
		{8, 8, 10 * gib, 8, 4},
		{1, 8, 100 * gib, 8, 45},
		{2, 2, 1 * gib, 2, 1},
		{16, 8, 10 * gib, 16, 16},
	} {
		if got := capacity(test.slots, test.cores, test.memory); got.CPUs != test.cpus || got.MemoryBytes/(2*gib) != test.defaultJobs {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestAWorkerIsReadyOnceItTakesJobs(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	ready := make(chan struct{})
	stop, err := serveMetrics("127.0.0.1:0", http.NotFoundHandler(), ready, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	plainHTTP := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	status := func() int {
		response, err := plainHTTP.Get(regexp.MustCompile(`http://[\d.:]+`).FindString(log.String()) + "/readyz")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	before := status()
	close(ready)
	if after := status(); before != http.StatusServiceUnavailable || after != http.StatusOK {
		t.Errorf("the status was %d, and then %d", before, after)
	}
}
