package worker

import (
	"context"
	"log/slog"
	"time"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/leader"
	"example.com/kiln/jobs/queue/notify"
)

// termTicks is how long a silent leader keeps the others from taking over.
const termTicks = 3

// elector makes the worker the leader whenever no other worker is.
type elector struct {
	worker          string
	tick            time.Duration
	conn            *queue.Conn
	bus             *notify.Bus
	log             *slog.Logger
	postgres, redis *outage.Monitor
	// lead does the leader's work. It must call renewTerm at every tick, and return when that reports false.
	lead func(ctx context.Context, renewTerm func() bool) error
}

// run stands for election at every tick and whenever a leader resigns, until ctx ends.
func (e *elector) run(ctx context.Context) {
	vacancy, stopListening := e.bus.WakeOn(notify.Vacancy)
	defer stopListening()
	for ctx.Err() == nil {
		// A worker that cannot reach Postgres would be a useless leader.
		if !e.postgres.Failing() {
			e.leadIfElected(ctx)
		}
		sleep.UntilWoken(ctx, vacancy, e.tick)
	}
}

func (e *elector) leadIfElected(ctx context.Context) {
	elected := e.elect(ctx)
	if !elected {
		return
	}
	err := e.lead(ctx, func() bool { return e.elect(ctx) })
	if err != nil && ctx.Err() == nil && !e.postgres.Failing() {
		e.log.Warn("cannot dispatch; standing down as leader", "error", err)
	}
	e.resign(ctx)
	// The fault may be this worker's own, so the others get the first chance to lead.
	sleep.For(ctx, e.tick)
}

// elect begins or renews the worker's term, and reports whether the worker is the leader.
func (e *elector) elect(ctx context.Context) bool {
	term := termTicks * e.tick
	call, cancel := context.WithTimeout(ctx, term)
	defer cancel()
	won, err := leader.Elect(call, e.conn, e.worker, term)
	e.redis.Note(ctx, err)
	return won
}

func (e *elector) resign(ctx context.Context) {
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.tick)
	defer cancel()
	err := leader.Resign(call, e.conn, e.worker)
	e.redis.Note(ctx, err)
	e.bus.Publish(notify.Vacancy)
}
