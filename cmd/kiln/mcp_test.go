package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestTheOfficialMCPClientUsesEveryTool(t *testing.T) {
	stack := kilntest.Up(t)
	root := writeRepository(t, map[string]string{
		"app.py":      "import os\ndef quadruple(n):\n    return double(n)\n",
		"test_app.py": "import app\napp.double = lambda n: 2 * n\ndef test_one(): assert app.quadruple(1) == 4\n",
	})
	server := exec.CommandContext(t.Context(), kilntest.Binary(t), "mcp", "--root", root)
	server.Env = append(append(os.Environ(), stack.Command().Env...), "XDG_CACHE_HOME="+t.TempDir())
	transport := &sdk.CommandTransport{Command: server, TerminateDuration: kilntest.Timeout}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	unused := map[string]bool{}
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		unused[tool.Name] = true
	}
	type arguments = map[string]any
	call := func(tool string, given arguments, want ...string) string {
		t.Helper()
		delete(unused, tool)
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: given})
		if err != nil {
			t.Fatalf("%s: %v", tool, err)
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
				t.Fatalf("%s answered without %q in its place:\n%.2000s", tool, part, text)
			}
		}
		return text
	}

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
	if len(unused) > 0 {
		t.Errorf("never called: %v", unused)
	}

	forgotten := call("sandbox_open", arguments{})
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	if result, err := stack.Client.Job(t.Context(), forgotten); err != nil || result.State != jobs.StateDone {
		t.Errorf("a sandbox outlived the server: %s, %v", result.State, err)
	}
}
