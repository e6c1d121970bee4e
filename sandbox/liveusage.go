package sandbox

import (
	"context"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/sandbox/wire"
)

// Usage returns what the sandbox has in use. It takes a tenth of a second, to see how many cores it keeps busy.
func (l *Live) Usage(ctx context.Context) (usage wire.Usage, cores float64, err error) {
	began, before := time.Now(), l.box.HostCPU()
	sleep.For(ctx, 100*time.Millisecond)
	cores = max(l.box.HostCPU()-before, 0).Seconds() / time.Since(began).Seconds()
	answer, err := l.ask(ctx, wire.Call{Op: wire.OpUsage})
	return answer.Usage, cores, err
}
