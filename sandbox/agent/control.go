package agent

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// control is the socket of an interpreter that pauses before it reads its
// program. The interpreter has the other end as descriptor 3. Each packet is one message:
//
//	interpreter: "paused", or "paused, can warm up"
//	agent:       "warm up"            it does harmless work like a program's, and says that it is paused; or
//	agent:       "resume"             it closes the socket and goes on; or
//	agent:       "fork" + 3 streams   it forks, and the copy takes them as its streams
//	the copy:    "pid N"              it then closes the socket and goes on
//	interpreter: "exit STATUS KIB"    it has reaped the copy and killed all else; it is paused again
//
// In place of "fork", for as many runs as end well:
//
//	agent:       "run"                it runs the program itself, with the streams that it has
//	interpreter: "exit 0 KIB"         the program has ended, and it is paused again
type control struct {
	socket *os.File
	// messages is closed when the socket is.
	messages  chan string
	canWarmUp bool
}

const (
	messagePaused    = "paused"
	messageCanWarmUp = "paused, can warm up"
	messageWarmUp    = "warm up"
	messageResume    = "resume"
	messageFork      = "fork"
	messageRun       = "run"
	messagePid       = "pid %d"
	messageExit      = "exit %d %d"
)

func newControl() (ours *control, theirs int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	return controlOn(ends[0]), ends[1], nil
}

func controlOn(socket int) *control {
	c := &control{socket: pollable(socket), messages: make(chan string)}
	go func() {
		defer close(c.messages)
		var packet [64]byte
		for {
			n, err := c.socket.Read(packet[:])
			if err != nil {
				return
			}
			c.messages <- string(packet[:n])
		}
	}()
	return c
}

// adoptPaused takes over the interpreter that the agent's process forked before it became the agent, and waits
// until that has paused. The agent's ends of its streams and its control socket follow the agent's own streams.
func adoptPaused() (*process, error) {
	const pid, stdin, stdout, stderr, socket = 2, 3, 4, 5, 6
	for fd := stdin; fd <= socket; fd++ {
		unix.CloseOnExec(fd)
	}
	p := &process{pid: pid, stdin: os.NewFile(stdin, "stdin"), stdout: pollable(stdout), stderr: pollable(stderr), control: controlOn(socket)}
	if p.control.canWarmUp = <-p.control.messages == messageCanWarmUp; !p.control.canWarmUp {
		p.close()
		return nil, errors.New("the interpreter did not pause")
	}
	return p, nil
}

func (c *control) send(message string, fds ...int) error {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = unix.Sendmsg(int(fd), []byte(message), rights, nil, unix.MSG_NOSIGNAL) })
	if err != nil {
		return err
	}
	return os.NewSyscallError("sendmsg", sendErr)
}

// warmUp has the interpreter warm up, if it can, and returns once it is paused again.
func (c *control) warmUp() error {
	if !c.canWarmUp {
		return nil
	}
	if err := c.send(messageWarmUp); err != nil {
		return err
	}
	answer := <-c.messages
	if answer != messageCanWarmUp {
		return errors.New("the paused process did not pause again")
	}
	return nil
}

func (c *control) close() {
	_ = c.socket.Close()
	for range c.messages { // Draining lets the reader end.
	}
}
