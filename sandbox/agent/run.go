package agent

import (
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

func (a *agent) answerRun(frame wire.Frame) error {
	s := supervision{agent: a}
	if err := frame.Decode(&s.run); err != nil {
		return err
	}
	err := s.supervise()
	_, jobsFault := errors.AsType[startError](err)
	switch {
	case jobsFault:
		s.exit.StartError = err.Error()
	case errors.Is(err, errStreamEnded):
		return a.readErr
	case err != nil:
		s.exit.Error = err.Error()
	}
	s.exit.Warm = a.paused != nil
	return a.conn.Send(wire.KindExit, s.exit)
}

var errStreamEnded = errors.New("the stream ended")

// supervision is the agent's side of one command.
type supervision struct {
	*agent
	run   wire.Run
	main  *process
	relay *relay // Nil without a proxy.
	// messages are those of the interpreter that is pausing or has forked.
	messages <-chan string
	// settled says that the interpreter is paused and no other process is left.
	settled bool
	// deadline fires at the wall limit, and again at the end of the grace period.
	deadline *time.Timer
	// expired says that the command is out of time, and killed that it has been sent SIGKILL.
	expired, killed bool
	before          Reading
	exit            wire.Exit
}

func (s *supervision) supervise() (err error) {
	if s.options.Meter != nil {
		if s.before, err = s.options.Meter.Read(); err != nil {
			return err
		}
	}
	if s.run.Proxy {
		if s.relay, err = startCommandRelay(s.conn); err != nil {
			return err
		}
		defer s.relay.stop()
	}
	began, err := s.start()
	if err != nil {
		return err
	}
	streams := startStreams(s.conn, s.main, s.reply)
	err = s.wait(streams)
	s.exit.Wall = time.Since(began)
	if !s.settled && !s.run.KeepOthers {
		s.killAll(s.main)
	}
	streams.finish()
	s.release()
	if err != nil {
		return err
	}

	if s.main.status.Signaled() {
		s.exit.Signal = int(s.main.status.Signal())
	} else {
		s.exit.Code = s.main.status.ExitStatus()
	}
	s.exit.PeakMemoryBytes = s.main.peakResident
	return s.readMeter()
}

// start starts the main process once its stdin is there, and returns when that was.
func (s *supervision) start() (began time.Time, err error) {
	cold := s.run.Start == wire.StartCold || s.run.Start == wire.StartAndPause || s.run.Start == wire.StartShared && s.paused == nil
	switch {
	case cold && s.paused != nil:
		_ = unix.Kill(s.paused.pid, unix.SIGKILL)
		s.dropPaused()
	case !cold && s.paused == nil:
		return began, errors.New("no process is paused")
	}
	var theirs []int
	if !cold && s.run.Start != wire.StartFork {
		s.main, s.paused = s.paused, nil
	} else if s.main, theirs, err = newProcess(s.user, s.run.PipeStdin); err != nil {
		return began, err
	}
	defer closeAll(theirs)

	if !s.run.PipeStdin {
		err = s.fillStdin()
	}
	began = time.Now()
	switch {
	case err != nil:
	case cold:
		err = s.spawn(s.main, theirs, s.run)
		if s.main.control != nil {
			s.messages = s.main.control.messages
		}
	case s.run.Start == wire.StartResume:
		err = s.main.control.send(messageResume)
	case s.run.Start == wire.StartShared:
		s.messages = s.main.control.messages
		err = s.main.control.send(messageRun)
	default:
		s.messages = s.paused.control.messages
		err = s.paused.control.send(messageFork, theirs...)
	}
	if err != nil {
		s.main.close()
	}
	return began, err
}

// fillStdin leaves the file's offset, which the process shares, at its start.
func (s *supervision) fillStdin() error {
	if s.run.Start == wire.StartShared {
		// The file still has the input of the last run.
		if _, err := s.main.stdin.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := s.main.stdin.Truncate(0); err != nil {
			return err
		}
	}
	var size int64
	for frame := range s.frames {
		if frame.Kind != wire.KindStdin {
			return nil
		}
		if _, err := s.main.stdin.WriteAt(frame.Payload, size); err != nil {
			return err
		}
		size += int64(len(frame.Payload))
	}
	return errStreamEnded
}

// meterInterval is how often an agent that meters its jobs checks their limits.
const meterInterval = 20 * time.Millisecond

// wait returns when the main process has ended or paused.
func (s *supervision) wait(streams *streams) error {
	s.deadline = time.NewTimer(s.run.Wall)
	defer s.deadline.Stop()
	var meterTicks <-chan time.Time
	if s.options.Meter != nil {
		ticker := time.NewTicker(meterInterval)
		defer ticker.Stop()
		meterTicks = ticker.C
	}

	for (!s.main.ended || s.windingUp()) && !s.settled {
		select {
		case <-s.childEnded:
			// Until a copy has given its pid, reaping it would lose its status.
			if s.main.pid != 0 {
				s.reap(s.main)
			}
		case message, open := <-s.messages:
			s.handleMessage(message, open)
		case <-s.deadline.C:
			if s.expired {
				s.kill()
			} else {
				s.exit.Limit = wire.LimitWall
				s.expire()
			}
		case <-meterTicks:
			if err := s.readMeter(); err != nil {
				return err
			}
			if s.exit.Limit == wire.LimitMemory {
				s.kill()
			} else if s.exit.Limit != "" {
				s.expire()
			}
		case frame, open := <-s.frames:
			if !open {
				return errStreamEnded
			}
			s.handleFrame(frame, streams)
		}
	}
	return nil
}

func (s *supervision) handleFrame(frame wire.Frame, streams *streams) {
	switch frame.Kind {
	case wire.KindStdin:
		streams.input <- frame.Payload
	case wire.KindEnd:
		_ = s.main.stdin.Close()
	case wire.KindExpire:
		s.expire()
	case wire.KindTunnel:
		if s.relay != nil {
			s.relay.tunnel.Deliver(frame.Payload)
		}
	default:
		s.kill()
	}
}

// handleMessage acts on a message from the interpreter, or on the end of its socket.
func (s *supervision) handleMessage(message string, open bool) {
	var status, residentKiB int64
	switch {
	case !open:
		// If the job killed the interpreter, its copy is the agent's child now.
		s.messages = nil
		if s.main.pid == 0 {
			s.kill()
			return
		}
		s.reap(s.main)
		if unix.Kill(s.main.pid, 0) != nil {
			s.kill()
		}
	case s.run.Start == wire.StartAndPause:
		s.main.control.canWarmUp = message == messageCanWarmUp
		s.settled = message == messagePaused || message == messageCanWarmUp
	case s.main.pid == 0:
		_, _ = fmt.Sscanf(message, messagePid, &s.main.pid)
		s.reap(s.main)
	default:
		if _, err := fmt.Sscanf(message, messageExit, &status, &residentKiB); err == nil {
			s.settled, s.main.status, s.main.peakResident = true, unix.WaitStatus(status), residentKiB<<10
		}
	}
}

// expire ends a command that is out of time. One with a grace period is first interrupted, as by Ctrl-C.
func (s *supervision) expire() {
	if s.run.Grace == 0 || s.main.pid <= 0 {
		s.kill()
		return
	}
	if !s.expired {
		s.expired = true
		s.deadline.Reset(s.run.Grace)
		_ = unix.Kill(-s.main.pid, unix.SIGINT)
	}
}

// windingUp says whether some of the command's process group is still using its grace period.
// A wrapper such as npm may exit at once, while the test runner beneath it is writing its report.
func (s *supervision) windingUp() bool {
	return s.expired && !s.killed && unix.Kill(-s.main.pid, 0) == nil
}

// kill ends the command. With KeepOthers, only its own process group goes, and the host asks for the rest.
func (s *supervision) kill() {
	s.killed = true
	if s.run.KeepOthers && s.main.pid > 0 {
		_ = unix.Kill(-s.main.pid, unix.SIGKILL)
		return
	}
	s.killAll(s.main)
	if !s.main.ended {
		// A copy that its interpreter had reaped, but not reported.
		s.main.ended, s.main.status = true, unix.WaitStatus(unix.SIGKILL)
	}
}

// release keeps a process that has paused, and lets go of any other.
func (s *supervision) release() {
	switch {
	case s.settled && s.run.Start != wire.StartFork:
		s.paused = s.main
	case s.run.KeepOthers && s.main.control == nil:
		_ = s.main.stdin.Close()
		go discard(s.main.stdout)
		go discard(s.main.stderr)
	default:
		s.main.close()
	}
}

// readMeter notes the usage so far, and the first limit that it has passed.
func (s *supervision) readMeter() error {
	if s.options.Meter == nil {
		return nil
	}
	now, err := s.options.Meter.Read()
	if err != nil {
		return err
	}
	s.exit.CPU = now.CPU - s.before.CPU
	if now.PeakMemoryBytes > s.before.PeakMemoryBytes {
		s.exit.PeakMemoryBytes = max(s.exit.PeakMemoryBytes, now.PeakMemoryBytes)
	}
	switch {
	case now.OOMKills > s.before.OOMKills:
		s.exit.Limit = wire.LimitMemory
	case s.exit.Limit == "" && s.exit.CPU > s.run.CPU:
		s.exit.Limit = wire.LimitCPU
	}
	return nil
}
