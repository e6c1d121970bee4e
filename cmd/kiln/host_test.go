package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
)

func expectOneSentence(t *testing.T, output kilntest.Output, text string) {
	t.Helper()
	expect(t, output, exit.CodeFailure, text)
	if strings.Count(output.Stderr, "\n") != 1 {
		t.Errorf("want one line, got:\n%s", output.Stderr)
	}
}

// afterMounting runs a command in a mount namespace of its own, which script has changed.
func afterMounting(script string) []string {
	return []string{"unshare", "--mount", "sh", "-ec", script + `; exec "$@"`, "sh"}
}

func TestAFullDiskGetsOneSentence(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	// Space runs out in making the directory, in initdb, and in creating kiln's database.
	for _, options := range []string{"nr_inodes=1", "size=8m", "size=42m"} {
		t.Run(options, func(t *testing.T) {
			disk := kilntest.TempDir(t)
			expectOneSentence(t, kilntest.Command{
				Under: afterMounting(fmt.Sprintf("mount -t tmpfs -o %s small %s", options, disk)),
				Args:  []string{"up", "--slots", "0", "--listen", "127.0.0.1:0", "--data-dir", disk + "/data"},
			}.Run(t), "the disk that holds "+disk+"/data is full")
		})
	}
}

func TestAHostWithoutPrivilegesGetsOneSentence(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	for want, under := range map[string][]string{
		// The capability lets that user reach the program, which lies in root's home.
		"run kiln with sudo": {"setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"},
		"CAP_SYS_ADMIN":      {"setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all"},
		"read-only file system": afterMounting(
			`for point in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro "$point"; done`),
	} {
		t.Run(want, func(t *testing.T) {
			dir := kilntest.TempDir(t)
			expectOneSentence(t, kilntest.Command{
				Under: under, Args: []string{"up", "--listen", "127.0.0.1:0", "--data-dir", dir, "--gvisor-dir", dir},
			}.Run(t), want)
		})
	}
}

// Debian and Ubuntu mount /run, where the sandboxes' files lie, with noexec.
func TestSandboxesStartFromADirectoryThatAllowsNoPrograms(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	dir := kilntest.TempDir(t)
	expect(t, kilntest.Command{
		Under: afterMounting("mount -t tmpfs -o noexec,nosuid,nodev run " + dir),
		Args:  []string{"doctor", "--backend", "gvisor", "--gvisor-dir", dir},
	}.Run(t), 0)
}

func TestOnlyTheAPIListensAndOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	stack := kilntest.Up(t, "--slots", "0")
	// Each has a network of its own, in which the default port is free and all that listens is kiln's.
	for command, want := range map[string]string{"serve": "127.0.0.1:8080", "worker": ""} {
		node := stack.Command(command)
		node.Under = []string{"unshare", "--net", "sh", "-ec", `ip link set lo up; exec "$@"`, "sh"}
		process := node.Start(t)
		process.AwaitLog("ready")
		sockets, err := exec.Command("nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", process.Pid()), "ss", "--no-header", "-ltun").Output()
		if got := strings.Join(regexp.MustCompile(`\S+:\d+`).FindAllString(string(sockets), -1), " "); err != nil || got != want {
			t.Errorf("kiln %s listens on %q (%v), want %q", command, got, err, want)
		}
	}
}
