package main

import (
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
)

func TestCompletion(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "0")
	batch := stdoutOf(t, stack.Command("submit", "--name", "a\x1b[2J\n", "-").WithStdin(`{"command": ["true"], "name": "only"}`))
	complete := func(line string) string { return stdoutOf(t, stack.Command(strings.Split("__complete "+line, " ")...)) }
	for line, want := range map[string]string{
		"res":              "results\t",
		"up --backend fi":  "\nfirecracker\n",
		"exec --language ": "\npython\n",
		"up --data-dir ":   ":16",
		"run ":             ":0",
		"tenant list ":     ":4",
	} {
		if got := complete(line); !strings.Contains(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	for line, want := range map[string]string{"cancel ": batch + "\t" + `a\x1b[2J\n queued`, "logs -f ": "\tonly queued"} {
		// A server that is slow just then offers no ids.
		var got string
		kilntest.Eventually(t, line+"completes to an id", func() bool {
			got = complete(line)
			return !strings.HasPrefix(got, ":")
		})
		if !strings.Contains(got, want) {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
