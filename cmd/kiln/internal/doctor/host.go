// Package doctor finds out what a host lacks for running kiln, and which
// backends really work on it.
package doctor

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/store/local"
)

// Finding is the answer to one question about the host.
type Finding struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Detail says what was found, or what is missing and how to mend that.
	Detail string `json:"detail"`
}

func finding(name, detail string, err error) Finding {
	if err != nil {
		return Finding{Name: name, Detail: err.Error()}
	}
	return Finding{Name: name, OK: true, Detail: detail}
}

// Host checks all but the backends. agent may be empty, for the default.
func Host(agent, imageDir string) []Finding {
	var findings []Finding
	for _, check := range []struct {
		name string
		run  func() (string, error)
	}{
		{"root", root},
		{"cgroups", cgroups},
		{"agent", func() (string, error) { return sandbox.FindAgent(agent) }},
		{"postgres", local.FindPostgres},
		{"redis", local.FindRedis},
		{"mkfs.erofs", func() (string, error) { return tool("mkfs.erofs", "erofs-utils") }},
		{"mmdebstrap", func() (string, error) { return tool("mmdebstrap", "mmdebstrap") }},
		{"disk", func() (string, error) { return freeSpace(imageDir) }},
	} {
		detail, err := check.run()
		findings = append(findings, finding(check.name, detail, err))
	}
	return findings
}

func tool(name, debianPackage string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("is needed to make images; run `apt-get install %s`", debianPackage)
	}
	return path, nil
}

// minFreeBytes is about what building the base image takes.
const minFreeBytes = 2 << 30

func freeSpace(dir string) (string, error) {
	var stat unix.Statfs_t
	for unix.Statfs(dir, &stat) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	if stat.Flags&unix.ST_NOEXEC != 0 {
		return "", fmt.Errorf("%s is mounted noexec, so no image there can run; choose another place with --image-dir", dir)
	}
	free := float64(stat.Bavail) * float64(stat.Bsize)
	detail := fmt.Sprintf("%.1f GiB free in %s", free/(1<<30), dir)
	if free < minFreeBytes {
		return "", fmt.Errorf("only %s; free some, or choose another place with --image-dir", detail)
	}
	return detail, nil
}
