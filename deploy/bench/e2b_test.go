package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// BenchmarkInterpreter compares creating a sandbox and running 1+1 through E2B's SDK with starting an IPython kernel on the host.
func BenchmarkInterpreter(b *testing.B) {
	python := filepath.Join("..", "..", "bin", "tools", "harnesses", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		b.Skip("E2B's SDK is not installed: run `deploy/setup harnesses`")
	}
	variables, err := os.ReadFile(filepath.Join(startService(b).Dir, "e2b.env"))
	if err != nil {
		b.Fatal(err)
	}
	command := exec.CommandContext(b.Context(), python, filepath.Join("testdata", "interpreter.py"))
	command.Env, command.Stderr = append(strings.Fields(string(variables)), "E2B_DOMAIN=kiln.invalid", "HOME="+b.TempDir()), os.Stderr
	output, err := command.Output()
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	for line := range strings.Lines(string(output)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(value, name)
	}
}
