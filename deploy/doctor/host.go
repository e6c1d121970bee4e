// Package doctor finds out what a host lacks for running kiln, and which
// backends really work on it.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/kiln/deploy/local"
	"example.com/kiln/sandbox"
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

func root() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("sandboxes need root, to set their limits; run kiln with sudo")
	}
	return "yes", nil
}

func cgroups() (string, error) {
	const mount = "/sys/fs/cgroup"
	version, dir := "v1", mount+"/memory"
	if _, err := os.Stat(mount + "/cgroup.controllers"); err == nil {
		version, dir = "v2", mount
	}
	var stat unix.Statfs_t
	switch err := unix.Statfs(dir, &stat); {
	case err != nil:
		return "", fmt.Errorf("%s is not mounted; boot with the memory, cpu and pids controllers", dir)
	case stat.Flags&unix.ST_RDONLY != 0:
		return "", fmt.Errorf("%s is read-only; in a container, run kiln privileged", dir)
	}
	return version, nil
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
	free := float64(stat.Bavail) * float64(stat.Bsize)
	detail := fmt.Sprintf("%.1f GiB free in %s", free/(1<<30), dir)
	if free < minFreeBytes {
		return "", fmt.Errorf("only %s; free some, or choose another place with --image-dir", detail)
	}
	return detail, nil
}
