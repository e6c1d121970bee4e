package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Pipes is the stream to an agent that inherits its stdin and stdout from a container runtime. The zero value is ready.
type Pipes struct {
	runtime            string
	toAgent, fromAgent *os.File
	// stderr is shared by the runtime and the agent.
	stderr *os.File
}

// Connect gives runtime its streams and calls start, which starts it. The caller closes the pipes even if it fails.
func (p *Pipes) Connect(runtime *exec.Cmd, start func() error) error {
	return p.ConnectTo(filepath.Base(runtime.Path), func(streams ...*os.File) error {
		runtime.Stdin, runtime.Stdout, runtime.Stderr = streams[0], streams[1], streams[2]
		return start()
	})
}

// ConnectTo is Connect for a runtime that is no child of this process. start gets its stdin, stdout and stderr.
func (p *Pipes) ConnectTo(runtime string, start func(streams ...*os.File) error) error {
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, p.toAgent, errs[0] = os.Pipe()
	p.fromAgent, stdout, errs[1] = os.Pipe()
	// A pipe, since it bounds what the sandbox can write and never fills a disk.
	p.stderr, stderr, errs[2] = os.Pipe()
	defer func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	p.runtime = runtime
	if err := start(stdin, stdout, stderr); err != nil {
		return fmt.Errorf("start %s: %w", p.runtime, err)
	}
	return nil
}

// Read adds what the runtime or the agent wrote to stderr to the error that ends the stream.
func (p *Pipes) Read(buffer []byte) (int, error) {
	n, err := p.fromAgent.Read(buffer)
	if errors.Is(err, io.EOF) {
		_ = p.stderr.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		text, _ := io.ReadAll(io.LimitReader(p.stderr, 1000))
		if text = bytes.TrimSpace(text); len(text) > 0 {
			err = fmt.Errorf("%w: %s said %q", err, p.runtime, text)
		}
	}
	return n, err
}

// Write hides a broken pipe, so that the read that follows can say why it broke.
func (p *Pipes) Write(data []byte) (int, error) {
	n, err := p.toAgent.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return len(data), nil
	}
	return n, err
}

// Disconnect unblocks reads and writes. It can be repeated.
func (p *Pipes) Disconnect() { _, _, _ = p.toAgent.Close(), p.fromAgent.Close(), p.stderr.Close() }
