package sandboxtest

import (
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// held returns a command whose processes may outlive it.
func held(script string) sandbox.Command {
	command := bash(script)
	command.KeepOthers = true
	return command
}

func (s suite) aLimitKillsWhatTheCommandStarted(t *testing.T) {
	const (
		// sleepers lists how long each sleep process is to sleep.
		sleepers = `sleepers() { for p in /proc/[0-9]*; do mapfile -d '' argv <$p/cmdline; [ "$argv" = sleep ] && echo ${argv[1]}; done 2>/dev/null | sort | xargs; }; `
		// When it is told to, this starts a daemon: a new process, but not one of the command that then runs.
		earlier = `mkfifo go; sleep 1000001 & (while read <go; do setsid -f sleep 1000002; done) >/dev/null &`
		runaway = sleepers + `before=$(sleepers | wc -w); echo >go
			timeout 1000000 sleep 1000003 & setsid -f sleep 1000004; (env -i setsid sleep 1000005 &); set -m; nohup sleep 1000006 &>/dev/null &
			until [ $(sleepers | wc -w) = $((before + 5)) ]; do :; done; `
	)
	b := s.start(t)
	b.expect(held(sleepers+earlier+` until [ "$(sleepers)" ]; do :; done`), "")
	want := "1000001"
	// The second command has ended by the time that its limit is noticed.
	for _, ending := range []string{"echo too much; wait", "echo too much"} {
		command := held(runaway + ending)
		command.OutputBytes = 1
		if got := b.run(command); got.Limit != wire.LimitOutput {
			t.Fatalf("%s: %s", ending, summary(got))
		}
		want += " 1000002"
		b.expect(held(sleepers+"sleepers"), want)
	}

	// Each of these processes starts the next in a new session, and ends.
	hopper := held(`hop() { touch hopped; setsid bash -c hop & }; export -f hop; hop; timeout 1000000 sleep 1000007; true`)
	hopper.Wall = Scaled(time.Second)
	if got := b.run(hopper); got.Limit != wire.LimitWall {
		t.Fatalf("past the wall limit: %s", summary(got))
	}
	b.expect(held(sleepers+"rm -f hopped; sleepers; sleepers >/dev/null; test ! -e hopped"), want)
}

func (s suite) softLimits(t *testing.T) {
	b := s.start(t)
	b.expect(bash("ulimit -s unlimited && ulimit -n 16384 && ulimit -v unlimited -t unlimited -f unlimited -d unlimited -m unlimited && bash -c 'ulimit -s; ulimit -n'"), "unlimited\n16384")
	b.expect(python("from resource import *; setrlimit(RLIMIT_STACK, (RLIM_INFINITY, RLIM_INFINITY)); print(getrlimit(RLIMIT_NOFILE)[0])"), "8192")
	if got := b.output(bash("ulimit -s")); strings.Contains(got, "unlimited") {
		t.Error("a raised limit carried over to the next command")
	}
}
