// Package firecracker tests the script that installs Firecracker's release.
package firecracker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// archive is laid out as a release is. Each program holds its own name.
func archive(t *testing.T, release string, programs ...string) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipper)
	for _, program := range programs {
		headerErr := writer.WriteHeader(&tar.Header{Name: "release-" + release + "/" + program + "-" + release, Size: int64(len(program))})
		if _, err := writer.Write([]byte(program)); err != nil || headerErr != nil {
			t.Fatal(headerErr, err)
		}
	}
	if err := errors.Join(writer.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestInstall(t *testing.T) {
	machine, err := exec.Command("uname", "-m").Output()
	if err != nil {
		t.Fatal(err)
	}
	release := "v1.16.1-" + strings.TrimSpace(string(machine))
	name := "firecracker-" + release + ".tgz"
	whole, partial := archive(t, release, "firecracker", "jailer"), archive(t, release, "firecracker")
	sum := func(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

	for _, test := range []struct {
		name, published, setting, complaint string
		served                              []byte
	}{
		{name: "published checksum", served: whole, published: sum(whole)},
		{name: "pinned checksum", served: whole, published: "unused", setting: "FIRECRACKER_SHA256=" + strings.ToUpper(sum(whole))},
		{name: "damaged", served: whole[:len(whole)-1], published: sum(whole), complaint: "has the checksum"},
		{name: "not the pinned one", served: whole, published: sum(whole), setting: "FIRECRACKER_SHA256=" + sum(partial), complaint: "has the checksum"},
		{name: "no checksum", served: whole, published: "<html>", complaint: "not a SHA-256"},
		{name: "no jailer", served: partial, published: sum(partial), complaint: "holds no jailer"},
		{name: "too old", setting: "FIRECRACKER_VERSION=v1.9.1", complaint: "1.16.1 or later"},
		{name: "no such release", setting: "FIRECRACKER_VERSION=9.0.0", complaint: "cannot download"},
	} {
		t.Run(test.name, func(t *testing.T) {
			routes := http.NewServeMux()
			routes.HandleFunc("/v1.16.1/"+name, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(test.served) })
			routes.HandleFunc("/v1.16.1/"+name+".sha256.txt", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, "%s  %s\n", test.published, name)
			})
			server := httptest.NewServer(routes)
			defer server.Close()

			dir := t.TempDir()
			install := exec.Command("./install.sh", dir)
			install.Env = append([]string{"PATH=" + os.Getenv("PATH"), "FIRECRACKER_RELEASES=" + server.URL}, strings.Fields(test.setting)...)
			output, err := install.CombinedOutput()
			if (err == nil) != (test.complaint == "") || !strings.Contains(string(output), test.complaint) {
				t.Fatalf("got %v, want the complaint %q: %s", err, test.complaint, output)
			}
			for _, program := range []string{"firecracker", "jailer"} {
				path := filepath.Join(dir, program)
				content, _ := os.ReadFile(path)
				_, notRunnable := exec.LookPath(path)
				if installed := string(content) == program && notRunnable == nil; installed != (err == nil) {
					t.Errorf("%s installed: %t", program, installed)
				}
			}
		})
	}
}
