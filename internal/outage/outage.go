// Package outage logs when a repeated call starts to fail and when it works again, but not each try in between.
package outage

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// Monitor follows the calls to one server. It is safe for concurrent use.
type Monitor struct {
	log     *slog.Logger
	server  string
	failing atomic.Bool
}

// NewMonitor returns a Monitor whose messages name server.
func NewMonitor(log *slog.Logger, server string) *Monitor { return &Monitor{log: log, server: server} }

// Note records how a call went. It ignores a call whose ctx has ended, which says nothing about the server.
func (m *Monitor) Note(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	wasFailing := m.failing.Swap(err != nil)
	switch {
	case err != nil && !wasFailing:
		m.log.Warn("a call to "+m.server+" failed; trying again", "error", err)
	case err == nil && wasFailing:
		m.log.Info(m.server + " answers again")
	}
}

// Failing reports whether the last call failed.
func (m *Monitor) Failing() bool { return m.failing.Load() }
