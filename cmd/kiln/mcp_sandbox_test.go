package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/cmd/kiln/kilntest"
)

// testbed stands in for an image's /testbed. The base image has a Python package there.
const testbed = "/usr/lib/python3/dist-packages/sortedcontainers"

// inShell runs a script on the host, and returns its output.
func inShell(t *testing.T, dir, script, stdin string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

var readOnMark = regexp.MustCompile(`\n\[… \d+ more bytes; read_output id=(\d+) offset=(\d+)\]$`)

// whole follows the marks of an answer that was cut into pages, and joins them.
func (c *mcpClient) whole(text string) string {
	c.t.Helper()
	mark := readOnMark.FindStringSubmatch(text)
	if mark == nil {
		return text
	}
	id, _ := strconv.Atoi(mark[1])
	offset, _ := strconv.Atoi(mark[2])
	return strings.TrimSuffix(text, mark[0]) + c.whole(c.call("read_output", arguments{"id": id, "offset": offset}))
}

// checkChanges makes every kind of change in a sandbox, and checks that its patch makes the same ones on the host.
func (c *mcpClient) checkChanges(root string) {
	inShell(c.t, root, `mkdir repo; cd repo; echo '*.log' >.gitignore; printf 'a\r\nb\r\n' >crlf.sh; chmod +x crlf.sh
		echo 1 >gone; echo 1 >mode; echo 1 >was-file; printf '\0a' >data.bin; printf 'caf\xe9\n' >latin; ln -s gone link; echo 1 >kept.log
		git init -q; git add -Af; git -c user.name=A -c user.email=a@example.com commit -qm one`, "")
	id := c.call("sandbox_open", arguments{"directory": "repo", "git": true, "env": arguments{"A": "1"}, "limits": arguments{"memory_mb": 300}})
	c.call("sandbox_diff", arguments{"sandbox": id}, "No changes.")
	c.call("sandbox_edit_file", arguments{"sandbox": id, "path": "crlf.sh", "old_text": "a\nb", "new_text": "a\nc\nd"}, "Replaced at line 1.")
	c.call("sandbox_edit_file", arguments{"sandbox": id, "path": "crlf.sh", "old_text": "b", "new_text": "c"}, "error: ", "not in the file")
	c.call("sandbox_run", arguments{"sandbox": id, "command": "git diff --stat --summary; git diff | grep -c '^+.*\r$'; echo $A"}, "crlf.sh | 3", "deletion(-)\n2\n1")
	c.call("sandbox_run", arguments{"sandbox": id, "command": `rm gone was-file; chmod +x mode; printf '\0b' >data.bin; printf 'th\xe9\n' >>latin; ln -sf mode link
		mkdir was-file __pycache__; seq 5000 >'was-file/é "n"'; touch empty __pycache__/a.pyc new.log $'two\nlines'; ln mode hard; echo 2 >kept.log`}, "status: ok")
	c.call("sandbox_read_file", arguments{"sandbox": id, "path": `was-file/é "n"`, "start_line": 7, "end_line": 8}, "7\n8\n\n[lines 7-8 of 5000; read on with start_line=9]")

	patch := c.whole(c.call("sandbox_diff", arguments{"sandbox": id}, "read_output"))
	const describe = `export LC_ALL=C; find . -name .git -prune -o \( -type l -printf '%p %l\n' -o -type f -perm -100 -print \) | sort
		find . -name .git -prune -o -type f -exec cksum {} + | sort`
	applied := inShell(c.t, root+"/repo", "git apply --whitespace=nowarn; "+describe, patch)
	c.call("sandbox_run", arguments{"sandbox": id, "command": "rm -r new.log __pycache__; { " + describe + "; } >/tmp/files"}, "status: ok")
	if want := c.call("sandbox_read_file", arguments{"sandbox": id, "path": "/tmp/files"}); applied != want {
		c.t.Errorf("the patch gives\n%s\nand the sandbox has\n%s", applied, want)
	}
	c.call("sandbox_close", arguments{"sandbox": id}, "Closed")
}

// checkAnImagesOwnFiles edits files that were never sent, and runs tests with the resulting patch.
func (c *mcpClient) checkAnImagesOwnFiles() {
	c.call("sandbox_open", arguments{"limits": arguments{"memory": 1}}, "error: ", "memory_mb")
	c.call("sandbox_open", arguments{"setup": []string{"echo why; false"}}, "error: ", "did not open", "why")
	id := c.call("sandbox_open", arguments{"workdir": testbed, "writable": []string{testbed}, "setup": []string{"echo made >by-setup"}})
	c.call("sandbox_edit_file", arguments{"sandbox": id, "path": "__init__.py", "old_text": "__title__ = ", "new_text": "__title__ = 'new ' + "}, "Replaced")
	patch := c.call("sandbox_diff", arguments{"sandbox": id}, "diff --git a/__init__.py", "+__title__ = 'new '")
	if strings.Count(patch, "diff --git") != 1 {
		c.t.Errorf("the patch has more than the edit:\n%s", patch)
	}
	c.call("sandbox_close", arguments{"sandbox": id}, "Closed")
	c.call("run_tests", arguments{
		"workdir": testbed, "writable": []string{testbed}, "patch": patch, "user": "root",
		"command": "id -u; ls app.py; python3 -c 'import sortedcontainers as s; print(s.__title__)'",
	}, "status: ok", "No such file", "0\nnew sortedcontainers")
}

// checkSteps keeps a shell's state, and gives up on a call, whose command must stop while the sandbox goes on.
func (c *mcpClient) checkSteps() {
	id := c.call("sandbox_open", arguments{})
	c.call("sandbox_run", arguments{"sandbox": id, "keep_shell": true, "command": "cd /tmp; word=hello"}, "status: ok")
	c.call("sandbox_run", arguments{"sandbox": id, "keep_shell": true, "command": "echo $word $PWD"}, "hello /tmp")

	hang := &sdk.CallToolParams{Name: "sandbox_run", Arguments: arguments{"sandbox": id, "command": "echo kept >note; sleep 999", "timeout_seconds": 1000}}
	// On a busy host the call may be given up before its command starts.
	kilntest.Eventually(c.t, "a running command is cancelled", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		if _, err := c.session.CallTool(ctx, hang); !errors.Is(err, context.DeadlineExceeded) {
			c.t.Fatalf("the call ended with %v", err)
		}
		return strings.Contains(c.call("sandbox_run", arguments{"sandbox": id, "command": "cat note; ! pgrep -x sleep"}, "status: ok"), "kept")
	})
	c.call("sandbox_close", arguments{"sandbox": id}, "Closed")
}

// checkProcessesAndSnapshots starts a server, talks to it, and finds it again in a sandbox from a snapshot.
func (c *mcpClient) checkProcessesAndSnapshots(stack *kilntest.Stack) {
	id := c.call("sandbox_open", arguments{})
	c.call("sandbox_write_file", arguments{"sandbox": id, "path": "site/page", "text": "hello\n"})

	start := func(given arguments) (pid int) {
		given["sandbox"] = id
		if _, err := fmt.Sscanf(c.call("sandbox_process", given), "pid %d is running", &pid); err != nil {
			c.t.Fatal(err)
		}
		return pid
	}
	pid := start(arguments{"command": "read name; test -t 0 && echo hi $name; exit 3", "terminal": true, "wait_seconds": 0.01})
	c.call("sandbox_process", arguments{"sandbox": id, "pid": pid, "input": "you\n", "wait_seconds": 60}, "exited with code 3", "hi you")
	if again := c.call("sandbox_process", arguments{"sandbox": id, "pid": pid}, "exited with code 3"); strings.Contains(again, "hi") {
		c.t.Errorf("output came twice: %s", again)
	}

	pid = start(arguments{"command": "python3 -m http.server 8000", "wait_seconds": 0.01})
	c.call("sandbox_process", arguments{"sandbox": id}, `is running: "python3 -m http.server 8000"`)
	page := arguments{"sandbox": id, "port": 8000, "path": "/site/page"}
	kilntest.Eventually(c.t, "the server answers", func() bool { return strings.HasSuffix(c.call("sandbox_request", page), "\n\nhello\n") })
	c.call("sandbox_request", arguments{"sandbox": id, "port": 8000, "path": "/site"}, "301", "Location")
	c.call("sandbox_request", arguments{"sandbox": id, "port": 8000, "path": "/%2e%2e/x"}, "error: ", `".."`)

	snapshot := c.call("sandbox_snapshot", arguments{"sandbox": id})
	c.call("sandbox_process", arguments{"sandbox": id, "pid": pid, "signal": "SIGKILL", "wait_seconds": 60}, "ended by SIGKILL", "GET /site/page")
	c.call("sandbox_close", arguments{"sandbox": id}, "Closed")

	fork := c.call("sandbox_open", arguments{"snapshot": snapshot})
	page["sandbox"] = fork
	c.call("sandbox_request", page, "200 OK", "hello")
	c.call("sandbox_diff", arguments{"sandbox": fork}, "new file", "+hello")
	c.call("sandbox_close", arguments{"sandbox": fork}, "Closed")
	const patch = "--- a/site/page\n+++ b/site/page\n@@ -1 +1 @@\n-hello\n+patched\n"
	c.call("run_tests", arguments{"snapshot": snapshot, "patch": patch, "command": "cat site/page"}, "status: ok", "patched")
	output := stack.Command("test", "--snapshot", snapshot, "--patch", "-", "--", "cat", "site/page").WithStdin(patch).Run(c.t)
	if expect(c.t, output, 0).Stdout != "patched\n" {
		c.t.Errorf("kiln test printed %q", output.Stdout)
	}
}
