package outage_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"example.com/kiln/internal/outage"
)

func TestOnlyTheStartAndTheEndOfAnOutageAreLogged(t *testing.T) {
	var log strings.Builder
	monitor := outage.NewMonitor(slog.New(slog.NewTextHandler(&log, nil)), "Postgres")
	refused := errors.New("refused")
	for _, err := range []error{nil, refused, refused, nil, nil} {
		monitor.Note(t.Context(), err)
		if monitor.Failing() != (err != nil) {
			t.Errorf("after %v, Failing is %v", err, monitor.Failing())
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	monitor.Note(ended, ended.Err())

	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "refused") || !strings.Contains(lines[1], "answers again") {
		t.Errorf("the log has %q", lines)
	}
}
