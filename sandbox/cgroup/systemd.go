package cgroup

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const systemdTimeout = time.Minute

// needsScope says whether the group is one that systemd manages and has not delegated, such as a login session's.
func (g *Group) needsScope() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil && !isDelegated(g.Dirs[memory])
}

// isDelegated says whether dir is the cgroup of a unit with Delegate=yes. In any other,
// systemd may turn the controllers off again, and with them the limits of running jobs.
func isDelegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	// An older systemd leaves no mark, so it is asked.
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	answer, err := exec.CommandContext(ctx, "systemctl", "show", "--property=Delegate", "--", filepath.Base(dir)).Output()
	return err == nil && strings.TrimSpace(string(answer)) == "Delegate=yes"
}

// enterScope moves this process to a delegated scope, which systemd removes when it is empty.
func enterScope() (*Group, error) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	pid := strconv.Itoa(os.Getpid())
	scope := "kiln-" + pid + ".scope"
	output, err := exec.CommandContext(ctx, "busctl", startScope(scope, pid)...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	for ctx.Err() == nil {
		own, err := OfProcess(os.Getpid())
		if err != nil || filepath.Base(own.Dirs[memory]) == scope {
			return own, err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil, ctx.Err()
}

// startScope returns the arguments of busctl that start a scope with one process.
func startScope(scope, pid string) []string {
	properties := [][]string{
		{"PIDs", "au", "1", pid},
		{"Delegate", "b", "true"},
		{"CollectMode", "s", "inactive-or-failed"},
		// Each sandbox has a limit of its own. systemd's default would be one for all of them together.
		{"TasksMax", "t", strconv.FormatUint(math.MaxUint64, 10)},
	}
	args := []string{
		"call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", strconv.Itoa(len(properties)),
	}
	for _, property := range properties {
		args = append(args, property...)
	}
	const auxiliaryUnits = "0"
	return append(args, auxiliaryUnits)
}
