package prometheus

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/sandbox/sandboxtest"
)

func promtool(t *testing.T, stdin []byte, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		sandboxtest.Missing(t, "promtool is not installed; `deploy/setup test` installs it")
	}
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", cmd, err, output)
	}
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestTheRulesFireWhenTheyShould(t *testing.T) {
	promtool(t, nil, "check", "rules", "rules.yml")
	promtool(t, nil, "test", "rules", "rules_test.yml")
}

// A rule over a metric that nobody serves would be silent for ever.
func TestTheRulesAndTheManualNameWhatKilnServes(t *testing.T) {
	response, err := http.Get(kilntest.Up(t, "--slots", "0").Vars["KILN_URL"] + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	served, _ := io.ReadAll(response.Body)
	promtool(t, served, "check", "metrics")

	rules := read(t, "rules.yml")
	for _, use := range regexp.MustCompile(`(kiln_\w+)(?:\{(.*?)\})?`).FindAllSubmatch(rules, -1) {
		if !regexp.MustCompile(`(?m)^` + string(use[1]) + `\b.*` + regexp.QuoteMeta(string(use[2]))).Match(served) {
			t.Errorf("a rule uses %s, which is not served", use[0])
		}
	}
	for page, pattern := range map[string]string{"monitoring.md": `# TYPE (kiln_\w+)`, "operations.md": `alert: (\w+)`} {
		manual := read(t, "../../docs/"+page)
		for _, name := range regexp.MustCompile(pattern).FindAllSubmatch(slices.Concat(served, rules), -1) {
			if !bytes.Contains(manual, name[1]) {
				t.Errorf("docs/%s lacks %s", page, name[1])
			}
		}
	}
}
