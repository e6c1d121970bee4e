package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/creack/pty"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs/queue"
)

// console is `kiln shell` on a terminal.
type console struct {
	*machine
	cmd    *exec.Cmd
	tty    *os.File
	screen string
}

func (m *machine) console(args ...string) *console {
	c := &console{machine: m, cmd: exec.CommandContext(m.ctx, kilntest.Binary(m.t), append([]string{"shell", m.id}, args...)...)}
	c.cmd.Env = m.stack.Command().Env
	var err error
	c.tty, err = pty.StartWithSize(c.cmd, &pty.Winsize{Rows: 11, Cols: 99})
	m.check(err)
	m.t.Cleanup(func() { _ = c.tty.Close() })
	return c
}

// enter types keys, and reads until the screen matches pattern. The end of the machine's context ends the wait.
func (c *console) enter(keys, pattern string) []string {
	c.t.Helper()
	_, err := io.WriteString(c.tty, keys)
	c.check(err)
	for buffer := make([]byte, 4096); ; {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(c.screen); match != nil {
			return match
		}
		n, err := c.tty.Read(buffer)
		c.screen += string(buffer[:n])
		if err != nil {
			c.t.Fatalf("the screen lacks %s: %v\n%s", pattern, err, c.screen)
		}
	}
}

func testShell(m *machine) {
	t := m.t
	piped := expect(t, m.stack.Command("shell", "-e", "A=new").WithStdin("echo $A; echo oops >&2; exit 7").Run(t), 7, "oops")
	if piped.Stdout != "new\n" {
		t.Errorf("a new sandbox printed %q", piped.Stdout)
	}
	expect(t, m.stack.Command("shell", m.id, "--", "bash", "-c", "kill $$").Run(t), 143, "SIGTERM")
	expect(t, m.stack.Command("shell", m.id, "--memory-mb", "99").Run(t), 2, "--memory-mb is fixed")

	first := m.console()
	first.enter("", `\$ `)
	first.enter("x=42; stty size\r", "11 99")
	m.check(pty.Setsize(first.tty, &pty.Winsize{Rows: 22, Cols: 88}))
	first.enter("until stty size | grep 2; do sleep 0.05; done; sh -c 'echo $((6*6)); exec sleep 600'\r", `(?s)22 88.*36`)
	first.enter("\x03", `(?s)\n36\r.*\$ `)

	// This breaks the link between the API and the worker.
	redis, err := queue.Open(m.ctx, m.stack.Vars["KILN_REDIS_URL"], nil)
	m.check(err)
	defer redis.Close()
	for _, link := range redis.Redis.PubSubChannels(m.ctx, "kiln:*:relay:*:api").Val() {
		m.check(redis.Redis.Publish(m.ctx, link, "").Err())
	}
	first.enter("echo once$((x++))\r", "once42")
	pid := first.enter("~.", `--pid (\d+)\D`)[1]
	m.check(first.cmd.Wait())
	if strings.Count(first.screen, "11 99") != 1 {
		t.Errorf("output came twice:\n%s", first.screen)
	}

	second := m.console("--pid", pid)
	second.enter("", "once42")
	second.enter("exit $x\r", `exit\r`)
	if err := second.cmd.Wait(); second.cmd.ProcessState.ExitCode() != 43 {
		t.Errorf("the shell ended with %v", err)
	}
}
