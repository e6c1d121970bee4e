package sandbox

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/sandbox/wire"
)

// MemoryMeter is an Instance with no memory limit inside, so that the host's limit would kill all of it.
// With Spec.LongLived, such an instance sets the host's limit MemoryReserveBytes above the job's.
type MemoryMeter interface {
	// FreeMemory returns how far the job is below its limit, or a negative number if it is above.
	// It may return less than is free, as long as the sign is right.
	FreeMemory() (int64, error)
}

// MemoryReserveBytes is what a job can take beyond its limit in the time that the guard needs to stop it.
const MemoryReserveBytes = 256 << 20

// memoryGuard holds a long-lived sandbox to its memory limit by killing one command, as a kernel's OOM killer
// would. If that does not help, it destroys the sandbox, so the limit holds whatever the agent does.
type memoryGuard struct {
	// mu is held while the guard acts.
	mu sync.Mutex
	// stepKills counts the kills that hit a step.
	stepKills int64
	destroyed atomic.Bool
}

const (
	// growthPerCPU is more than one core can add to a sandbox's memory in a second. It sets how often the guard looks.
	growthPerCPU = 2 << 30

	minGuardInterval, maxGuardInterval = 20 * time.Millisecond, 2 * time.Second
	// killTimeout is how long the agent has to kill a command, and then how long its memory has to come free.
	killTimeout = 10 * time.Second
)

func (l *Live) guardMemory(ctx context.Context, meter MemoryMeter) {
	for {
		free, err := meter.FreeMemory()
		if err != nil {
			return // The sandbox has ended.
		}
		if free < 0 {
			l.freeMemory(ctx, meter)
		}
		interval := time.Duration(float64(free) / (growthPerCPU * l.box.spec.CPUs) * float64(time.Second))
		if !sleep.For(ctx, min(max(interval, minGuardInterval), maxGuardInterval)) {
			return
		}
	}
}

func (l *Live) freeMemory(ctx context.Context, meter MemoryMeter) {
	l.guard.mu.Lock()
	defer l.guard.mu.Unlock()
	lower := l.box.RaisePriority()
	defer lower()
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	// Memory that a process has just given up is still counted for a moment, so each round looks again first.
	const rounds, pause = 100, 20 * time.Millisecond
	const roundsPerKill = 25
	nextKill := 0
	for round := range rounds {
		free, err := meter.FreeMemory()
		if err != nil || free >= 0 {
			return
		}
		if round >= nextKill {
			// A small process is not the cause, which must then be files in memory.
			answer, err := l.askNow(ctx, wire.Call{Op: wire.OpKillLargest, MinBytes: l.box.spec.MemoryBytes / 32})
			if err != nil {
				break
			}
			if answer.KilledStep {
				l.guard.stepKills++
			}
			nextKill = round + roundsPerKill
		}
		sleep.For(ctx, pause)
	}
	l.guard.destroyed.Store(true)
	l.guard.stepKills++
	l.box.abandon()
}

// measureCommand is measure with the guard's kills of steps counted as OOM kills. It waits for a kill that is under way.
func (s *Sandbox) measureCommand() (Measurement, error) {
	var kills int64
	if s.live != nil {
		s.live.guard.mu.Lock()
		kills = s.live.guard.stepKills
		s.live.guard.mu.Unlock()
	}
	now, err := s.measure()
	now.OOMKills += kills
	return now, err
}
