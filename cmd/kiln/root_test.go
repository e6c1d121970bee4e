package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

const greetControl = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: kiln\nDescription: a test\n"

// scriptsTar packs executable files, given as a name and a text in turn.
func scriptsTar(t *testing.T, namesAndTexts ...string) string {
	t.Helper()
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for i := 0; i < len(namesAndTexts); i += 2 {
		name, text := namesAndTexts[i], namesAndTexts[i+1]
		if err := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(text))}); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(writer, text)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

// serveDebianMirror serves one package, greet, which adds a program and a user. downloads counts its downloads.
func serveDebianMirror(t *testing.T) (url string, downloads *atomic.Int64) {
	t.Helper()
	deb := "!<arch>\n"
	for _, member := range [][2]string{
		{"debian-binary", "2.0\n"},
		{"control.tar", scriptsTar(t, "./control", greetControl, "./postinst", "#!/bin/sh\nuseradd --system greeter\n")},
		{"data.tar", scriptsTar(t, "./usr/bin/greet", "#!/bin/sh\necho hello from $(id -un)\n")},
	} {
		deb += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", member[0], 0, 0, 0, 644, len(member[1]), member[1])
	}
	downloads = &atomic.Int64{}
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "Packages":
			fmt.Fprintf(w, "%sFilename: greet.deb\nSize: %d\nSHA256: %x\n", greetControl, len(deb), sha256.Sum256([]byte(deb)))
		case "greet.deb":
			downloads.Add(1)
			fmt.Fprint(w, deb)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(mirror.Close)
	return mirror.URL, downloads
}

func TestAJobWithRootAndADisk(t *testing.T) {
	t.Parallel()
	mirror, downloads := serveDebianMirror(t)
	stack := kilntest.Up(t, "--slots", "2", "--egress-allow", "127.0.0.1", "--setup-cache-dir", t.TempDir())
	stdoutOf(t, stack.Command("tenant", "update", "default", "--network-allow", "127.0.0.1"))
	const asRoot = `{"user": "root", "writable": ["/"], "language": "bash", `
	expectStdouts := func(t *testing.T, lines string, want ...string) {
		t.Helper()
		results := parseLines[jobs.Result](t, stdoutOf(t, stack.Command("run", "-").WithStdin(lines)))
		if len(results) != len(want) {
			t.Fatalf("got %d results", len(results))
		}
		for i, got := range results {
			if got.Status != jobs.StatusOK || got.Stdout != want[i] {
				t.Errorf("job %d: %s: %s\nstdout: %q, want %q\nstderr: %s\nset-up: %s", i, got.Status, got.Message, got.Stdout, want[i], got.Stderr, got.SetupOutput)
			}
		}
	}

	t.Run("a set-up installs a package once", func(t *testing.T) {
		const apt = `"apt-get", "-qy", "-oDir::Etc::SourceList=/etc/apt/mirror.list", "-oDir::Etc::SourceParts=-"`
		installing := func(script string) string {
			return asRoot + fmt.Sprintf(`"code": %q, "limits": {"wall_seconds": 600}, "files": {"/etc/apt/mirror.list": "deb [trusted=yes] %s ./\n"}, `, script, mirror) +
				`"setup": {"inputs": ["/etc/apt/mirror.list"], "network": {"allow": ["127.0.0.1"]}, "commands": [[` + apt + `, "update"], [` + apt + `, "install", "greet"]]}}` + "\n"
		}
		const administer = `set -e; useradd --create-home ada; echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada
			su ada -c 'greet; sudo greet; sudo -u greeter greet'; chown ada /usr/bin/greet; stat -c %U /usr/bin/greet`
		expectStdouts(t, installing(administer)+installing(`dpkg-query --show greet; stat -c %U /usr/bin/greet; ls /home`),
			"hello from ada\nhello from root\nhello from greeter\nada\n", "greet\t1\nroot\nsandbox\nuser\n")
		if downloads.Load() != 1 {
			t.Errorf("the package was downloaded %d times", downloads.Load())
		}
	})

	t.Run("the disk is the job's own, and is not memory", func(t *testing.T) {
		const small = `, "limits": {"memory_mb": 32, "disk_mb": 100, "wall_seconds": 600}}` + "\n"
		blob, err := stack.Client.PutBlob(t.Context(), make([]byte, 40<<20))
		if err != nil {
			t.Fatal(err)
		}
		expectStdouts(t,
			asRoot+`"code": "cat /dev/zero 2>&1 >/opt/full | grep -o 'No space left'"`+small+
				asRoot+fmt.Sprintf(`"code": "cp given /tmp/copy && wc -c </tmp/copy", "files": {"given": {"blob": %q}}`, blob)+small,
			"No space left\n", fmt.Sprintln(40<<20))
	})

	t.Run("a tenant can be denied root", func(t *testing.T) {
		script := filepath.Join(t.TempDir(), "whoami.sh")
		if err := os.WriteFile(script, []byte("touch /usr/new && id -un"), 0o600); err != nil {
			t.Fatal(err)
		}
		withRoot := stack.Command("exec", "--user", "root", "--writable", "/", "--wall-seconds", "600", script)
		if got := strings.TrimSpace(stdoutOf(t, withRoot)); got != "root" {
			t.Errorf("it ran as %q", got)
		}
		stdoutOf(t, stack.Command("tenant", "update", "default", "--deny-root"))
		kilntest.Eventually(t, "root is refused", func() bool { return withRoot.Run(t).Code != 0 })
		expect(t, withRoot.Run(t), exit.CodeBadInput, "user: ", "--deny-root=false")
	})
}
