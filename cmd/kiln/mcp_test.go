package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

type arguments = map[string]any

// mcpClient is the official client, joined to a `kiln mcp`.
type mcpClient struct {
	t       *testing.T
	session *sdk.ClientSession
	// unused has the tools that have not been called.
	unused map[string]bool
}

func connectMCP(t *testing.T, stack *kilntest.Stack, root string) *mcpClient {
	t.Helper()
	server := exec.CommandContext(t.Context(), kilntest.Binary(t), "mcp", "--root", root)
	server.Env = append(append(os.Environ(), stack.Command().Env...), "XDG_CACHE_HOME="+t.TempDir())
	transport := &sdk.CommandTransport{Command: server, TerminateDuration: kilntest.Timeout}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := &mcpClient{t: t, session: session, unused: map[string]bool{}}
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		c.unused[tool.Name] = true
	}
	return c
}

// call returns a tool's answer, which must have the wanted texts in order. An error begins with "error: ".
func (c *mcpClient) call(tool string, given arguments, want ...string) string {
	c.t.Helper()
	delete(c.unused, tool)
	ctx, cancel := context.WithTimeout(c.t.Context(), kilntest.Timeout)
	defer cancel()
	result, err := c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: given})
	if err != nil {
		c.t.Fatalf("%s: %v", tool, err)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		text = "error: " + text
	}
	rest := text
	for _, part := range want {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			c.t.Fatalf("%s answered without %q in its place:\n%.2000s", tool, part, text)
		}
	}
	return text
}

func TestTheOfficialMCPClientUsesEveryTool(t *testing.T) {
	stack := kilntest.Up(t)
	root := writeRepository(t, map[string]string{
		"app.py":      "import os\ndef quadruple(n):\n    return double(n)\n",
		"test_app.py": "import app\napp.double = lambda n: 2 * n\ndef test_one(): assert app.quadruple(1) == 4\n",
	})
	model := connectMCP(t, stack, root)
	call, session := model.call, model.session
	defer session.Close()

	if long := call("run_code", arguments{"code": "print('first', 'x' * 10**6, 'last')"}, "status: ok", "first", "bytes cut", "last"); len(long) > 4000 {
		t.Errorf("an answer of %d bytes", len(long))
	}
	call("run_code", arguments{"code": "", "language": "cobol"}, "error: ", "unknown language")
	tests := arguments{"command": "python3 -m pytest --junitxml=r.xml", "junit": "r.xml"}
	call("run_tests", tests, "verdict: failed", "FAILED test_app::test_one", "--- stdout ---")
	tests["patch"] = fix
	call("run_tests", tests, "verdict: passed")
	call("run_tests", arguments{
		"command": "source ./env && [[ $MADE ]]", "setup": []string{"source /dev/null && echo MADE=1 >env"}, "setup_inputs": []string{"absent"},
		"patch": fix + "Binary files a/logo and b/logo differ\n",
	}, "warning: patch: left out", "logo", `warning: the set-up input "absent"`, "status: ok")
	call("run_tests", arguments{"command": "true", "directory": ".."}, "error: ", "no directory beneath")

	id := call("sandbox_open", arguments{"directory": "."})
	call("sandbox_run_code", arguments{"sandbox": id, "code": "x = 21"}, "status: ok")
	call("sandbox_run_code", arguments{"sandbox": id, "code": "print(2 * x)"}, "42")
	call("sandbox_write_file", arguments{"sandbox": id, "path": "note", "text": "hello\n"})
	call("sandbox_run", arguments{"sandbox": id, "command": "source /dev/null && head -1 app.py >>note"}, "status: ok")
	call("sandbox_read_file", arguments{"sandbox": id, "path": "note"}, "hello\nimport os")
	call("sandbox_run", arguments{"sandbox": id, "command": "mkdir pkg; echo kept >pkg/f"}, "status: ok")
	call("sandbox_write_file", arguments{"sandbox": id, "path": "pkg", "text": "x"}, "error: ", "is a directory")
	call("sandbox_read_file", arguments{"sandbox": id, "path": "pkg/f"}, "kept")
	call("sandbox_close", arguments{"sandbox": id}, "Closed")
	call("sandbox_run", arguments{"sandbox": id, "command": "true"}, "error: ")
	model.checkChanges(root)
	model.checkAnImagesOwnFiles()
	model.checkSteps()
	model.checkProcessesAndSnapshots(stack)
	if len(model.unused) > 0 {
		t.Errorf("never called: %v", model.unused)
	}

	forgotten := call("sandbox_open", arguments{})
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	if result, err := stack.Client.Job(t.Context(), forgotten); err != nil || result.State != jobs.StateDone {
		t.Errorf("a sandbox outlived the server: %s, %v", result.State, err)
	}
}
