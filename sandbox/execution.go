package sandbox

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/sandbox/wire"
)

// execution is the host's side of one command.
type execution struct {
	box     *Sandbox
	command Command
	before  Measurement
	began   time.Time
	stdin   []byte // Not yet sent.
	result  Result

	// more and fed are for Command.Feed. The first passes on the agent's requests, and the second is closed at the end.
	more, fed chan struct{}
	feeding   sync.WaitGroup

	tunnel   *wire.Tunnel // Nil without a proxy.
	proxying sync.WaitGroup

	mu       sync.Mutex
	limit    wire.Limit // The first that the host saw passed.
	killedAt time.Time
	killing  sync.WaitGroup
}

func (e *execution) begin() error {
	c := e.command
	run := wire.Run{Argv: c.Argv, Env: c.Env, Dir: c.Dir, Start: c.Start, Wall: c.Wall, CPU: c.CPU, Grace: c.Grace, KeepOthers: c.KeepOthers, Delegates: c.Delegates, Proxy: c.Proxy != nil}
	run.PipeStdin = c.Feed != nil || e.box.spec.PipesStdin(len(c.Stdin))
	if run.PipeStdin {
		run.Start = wire.StartCold // A paused interpreter already has a file as its stdin.
	}
	if err := e.box.conn.QueueMessage(wire.KindRun, run); err != nil {
		return err
	}
	if !run.PipeStdin {
		for chunk := range slices.Chunk(c.Stdin, wire.ChunkBytes) {
			if err := e.box.conn.Queue(wire.KindStdin, chunk); err != nil {
				return err
			}
		}
		e.stdin = nil
	}
	// The agent starts the command on this frame. Our clock starts first, because it caps the time that the agent reports.
	e.began = time.Now()
	if err := e.startStdin(); err != nil {
		return err
	}
	if run.Proxy {
		tunnel, err := wire.NewTunnel(e.box.conn, wire.KindTunnel, true)
		if err != nil {
			return err
		}
		e.tunnel = tunnel
		e.proxying.Go(func() { c.Proxy(tunnel.Listener(), tunnel.DialLoopback) })
	}
	return nil
}

func (e *execution) closeTunnel() {
	if e.tunnel != nil {
		e.tunnel.Close()
		e.proxying.Wait()
	}
}

func (e *execution) startStdin() error {
	if e.command.Feed == nil {
		return e.sendStdin()
	}
	// An empty chunk sends the command off, and the agent asks for more after it as after any other.
	if err := e.box.conn.Write(wire.KindStdin, nil); err != nil {
		return err
	}
	e.more, e.fed = make(chan struct{}, 1), make(chan struct{})
	e.feeding.Go(func() { e.command.Feed.pump(e.box.conn, e.more, e.fed) })
	return nil
}

// stopFeeding returns once nothing of the feed can reach a later command.
func (e *execution) stopFeeding() {
	if e.fed != nil {
		close(e.fed)
		e.feeding.Wait()
	}
}

// sendStdin sends the next chunk of stdin, or its end.
func (e *execution) sendStdin() error {
	if e.command.Feed != nil {
		sleep.Wake(e.more)
		return nil
	}
	if len(e.stdin) == 0 {
		return e.box.conn.Write(wire.KindEnd, nil)
	}
	size := min(len(e.stdin), wire.ChunkBytes)
	chunk := e.stdin[:size]
	e.stdin = e.stdin[size:]
	return e.box.conn.Write(wire.KindStdin, chunk)
}

// receive reads the agent's frames up to the Exit.
func (e *execution) receive() (wire.Exit, error) {
	for {
		frame, err := e.box.conn.Read()
		if err != nil {
			return wire.Exit{}, err
		}
		switch frame.Kind {
		case wire.KindStdout:
			e.keep(&e.result.Stdout, Stdout, frame.Payload)
		case wire.KindStderr:
			e.keep(&e.result.Stderr, Stderr, frame.Payload)
		case wire.KindReply:
			e.keep(&e.result.Reply, "", frame.Payload)
		case wire.KindMore:
			err = e.sendStdin()
		case wire.KindTunnel:
			if e.tunnel == nil {
				return wire.Exit{}, frame.Unexpected()
			}
			e.tunnel.Deliver(frame.Payload)
		case wire.KindExit:
			var exit wire.Exit
			err := frame.Decode(&exit)
			return exit, err
		default:
			err = frame.Unexpected()
		}
		if err != nil {
			return wire.Exit{}, err
		}
	}
}

// minReplyBytes lets the proof that tests ran to their end through, however small the output limit is.
const minReplyBytes = 4 << 10

func (e *execution) keep(kept *[]byte, stream Stream, data []byte) {
	limit := e.command.OutputBytes
	if stream == "" {
		limit = max(limit, minReplyBytes)
	}
	if left := limit - int64(len(*kept)); int64(len(data)) > left {
		data = data[:left]
		e.result.Truncated = true
		e.kill(wire.LimitOutput)
	}
	*kept = append(*kept, data...)
	if e.command.Follow != nil && stream != "" && len(data) > 0 {
		e.command.Follow(stream, data)
	}
}

// kill records the first limit passed and asks the agent to end the command.
func (e *execution) kill(limit wire.Limit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.limit != "" {
		return
	}
	e.limit, e.killedAt = limit, time.Now()
	request := wire.KindKill
	if limit == wire.LimitWall || limit == wire.LimitCPU {
		request = wire.KindExpire
	}
	// A hung agent blocks this write, and the watcher must stay free to destroy it.
	e.killing.Go(func() { _ = e.box.conn.Write(request, nil) })
}

// watch enforces limits from the host until the returned function is called.
func (e *execution) watch() (stop func()) {
	stopped, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		interrupt := e.command.Interrupt
		for {
			select {
			case <-stopped:
				return
			case <-interrupt:
				interrupt = nil
				e.kill(wire.LimitInterrupted)
			case <-ticker.C:
				e.inspect()
			}
		}
	}()
	return func() {
		// The watcher keeps running until the Kill has been sent, so that the Kill cannot reach a later command.
		e.waitForKill()
		close(stopped)
		<-finished
		e.waitForKill()
	}
}

func (e *execution) waitForKill() {
	e.mu.Lock()
	asked := e.limit != ""
	e.mu.Unlock()
	if asked {
		e.killing.Wait()
	}
}

func (e *execution) inspect() {
	if now, err := e.box.measureCommand(); err == nil {
		switch {
		case now.OOMKills > e.before.OOMKills:
			e.kill(wire.LimitMemory)
		case now.CPU-e.before.CPU > e.command.CPU:
			e.kill(wire.LimitCPU)
		}
	}
	if time.Since(e.began) > e.command.Wall+e.command.killGrace() {
		e.kill(wire.LimitWall)
	}

	e.mu.Lock()
	overdue := e.limit != "" && time.Since(e.killedAt) > e.command.Grace+e.command.killGrace()
	e.mu.Unlock()
	if overdue {
		e.box.abandon()
	}
}

// conclude builds the result. Where the host's counters and the agent's report differ, the host's win.
func (e *execution) conclude(exit wire.Exit, wall time.Duration, after Measurement) Result {
	result := e.result
	result.StartError = printable(exit.StartError)
	result.Code, result.Signal = exit.Code&0xff, syscall.Signal(exit.Signal&0x7f)
	result.Wall = min(max(exit.Wall, 0), wall)
	if e.box.spec.Root {
		result.Wall = wall
	}
	result.CPU = max(after.CPU-e.before.CPU, exit.CPU, 0)
	result.PeakMemoryBytes = max(exit.PeakMemoryBytes, 0)
	if after.PeakMemoryBytes > e.before.PeakMemoryBytes {
		result.PeakMemoryBytes = max(result.PeakMemoryBytes, after.PeakMemoryBytes)
	}
	result.PeakMemoryBytes = min(result.PeakMemoryBytes, e.box.spec.MemoryBytes)

	switch {
	case after.OOMKills > e.before.OOMKills || exit.Limit == wire.LimitMemory:
		result.Limit, result.PeakMemoryBytes = wire.LimitMemory, e.box.spec.MemoryBytes
	case exit.Limit == wire.LimitWall || exit.Limit == wire.LimitCPU:
		result.Limit = exit.Limit
	case e.limit != "":
		result.Limit = e.limit
	case result.CPU > e.command.CPU && result.StartError == "":
		// It ended between two inspections. The verdict must not depend on that.
		result.Limit = wire.LimitCPU
	case e.box.spec.Root && wall > e.command.Wall:
		result.Limit = wire.LimitWall
	}
	return result
}
