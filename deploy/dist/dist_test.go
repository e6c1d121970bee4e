package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/sandbox/sandboxtest"
)

// shell runs a script in dir, with args as $1 and on, and returns what it printed.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "KILN_") && !strings.HasPrefix(setting, "KILN_IMAGE_DIR=")
	})
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func TestThePackagesRunJobsWithNothingElseOfKilns(t *testing.T) {
	kilntest.NeedSandboxes(t)
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		sandboxtest.Missing(t, "packing needs dpkg-deb")
	}
	dir := kilntest.TempDir(t)
	kilntest.Binary(t) // This compiles what is linked next, once for all test packages.
	shell(t, "../..", `CGO_ENABLED=0 go build -buildvcs=false -ldflags '-s -w -X main.release=v1.2.0-rc1-3-gabc' -o "$1/programs/" ./cmd/kiln ./cmd/kiln-agent
		deploy/dist/pack "$1/programs" "$1"`, dir)
	shell(t, dir, `rm -r programs; mkdir tarball; tar -xf kiln-1.2.0-rc1-3-gabc-linux-*.tar.gz -C tarball --strip-components=1
		dpkg-deb --extract kiln_*.deb deb; diff -r --no-dereference tarball deb/usr
		cd tarball
		ls lib/systemd/system/kiln{,-api,-worker}.service share/bash-completion/completions/kiln share/doc/kiln/{copyright,licences/gvisor.dev/gvisor/LICENSE}`)

	if got := shell(t, dir, "dpkg-deb --field kiln_*.deb Version"); got != "1.2.0~rc1+3+gabc" {
		t.Errorf("the .deb has version %s", got)
	}
	if got := shell(t, dir, "tarball/bin/kiln version"); !strings.HasPrefix(got, "kiln v1.2.0-rc1-3-gabc ") {
		t.Errorf("kiln version printed %q", got)
	}
	// The source tree and the gVisor of its set-up are hidden.
	repository, _ := filepath.Abs("../..")
	shell(t, dir, `echo '{"language": "python", "code": "print(6 * 7)", "expected_stdout": "42"}' |
		unshare --mount sh -ec 'mount -t tmpfs none "$0"; mount -t tmpfs none /usr/local/lib/kiln; tarball/bin/kiln run --check -' "$1"`, repository)
}

func TestTheVersionFollowsTagsAndChanges(t *testing.T) {
	script, _ := filepath.Abs("version")
	got := strings.Fields(shell(t, t.TempDir(), `install -D "$1" deploy/dist/version; echo "none$(deploy/dist/version)"
		export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.com,DATE=2026-01-02T03:04:05Z}
		git init -q; git add .; git commit -qm first; git rev-parse --short HEAD; deploy/dist/version
		git tag v1.2.3; deploy/dist/version
		echo >>deploy/dist/version; deploy/dist/version`, script))
	if want := []string{"none", got[1], "v0.0.0-20260102030405-" + got[1], "v1.2.3", "v1.2.3-dirty"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnotherModuleImportsTheClientWithoutTheServer(t *testing.T) {
	repository, _ := filepath.Abs("../..")
	got := strings.Fields(shell(t, t.TempDir(), `export GOFLAGS='-mod=mod -buildvcs=false' CGO_ENABLED=0
		go mod init example.com/other
		go mod edit -require example.com/kiln@v0.0.0 -replace "example.com/kiln=$1"
		cp "$1/go.sum" .
		echo 'package main; import "example.com/kiln/client"; func main() { client.New(client.Config{}) }' >main.go
		go build -o /dev/null .
		go list -deps -f '{{with .Module}}{{if eq .Path "example.com/kiln"}}{{$.ImportPath}}{{else}}{{.Path}}{{end}}{{end}}' example.com/kiln/client | LC_ALL=C sort -u`, repository))
	// Whatever is added here goes into the program of everyone who uses the client.
	want := []string{
		"example.com/kiln/client",
		"example.com/kiln/jobs",
		"github.com/agnivade/levenshtein",
		"github.com/bmatcuk/doublestar/v4",
		"github.com/go-json-experiment/json",
		"go.yaml.in/yaml/v3",
		"golang.org/x/text",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the client brings %q, want %q", got, want)
	}
}
