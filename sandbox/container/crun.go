package container

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"example.com/kiln/sandbox/cgroup"
)

// crun is a cgroup, and the crun process that runs a container in it. A zygote's copy has only the cgroup.
type crun struct {
	backend *Backend
	id      string
	cgroup  *cgroup.Group
	cmd     *exec.Cmd
}

func (b *Backend) newCrun(prefix string) crun {
	return crun{backend: b, id: prefix + b.dir.ID + "-" + strconv.FormatInt(b.started.Add(1), 10)}
}

func (c *crun) makeCgroup(limits cgroup.Limits) (err error) {
	if c.cgroup, err = c.backend.cgroup.NewChild(c.id, limits); err != nil {
		return err
	}
	return c.cgroup.KillOneForMemory()
}

func (c *crun) configFile() string { return filepath.Join(bundlesDir, c.id+".json") }

// command returns the command that runs the container described. It has no streams yet.
func (c *crun) command(description *specs.Spec, options ...string) (*exec.Cmd, error) {
	config, err := json.Marshal(description)
	if err != nil {
		return nil, err
	}
	run := []string{"--root", privatePath(stateDir), "--cgroup-manager", "disabled", "run", "--config", privatePath(c.configFile())}
	c.cmd = exec.Command(c.backend.config.Crun, slices.Concat(run, options, []string{c.id})...) //nolint:noctx // kill ends it.
	// Nothing of the worker's environment, with its credentials, goes near a container.
	c.cmd.Env, c.cmd.Dir = []string{}, privatePath(bundlesDir)
	// Its own session keeps the Ctrl-C that drains a worker from reaching it.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return c.cmd, c.backend.namespace.files.WriteFile(c.configFile(), config, 0o600)
}

// run starts cmd in the cgroup, where it finds root.
func (c *crun) run(cmd *exec.Cmd, root rootFS) error {
	return c.backend.namespace.do(func() error {
		if err := root.assemble(); err != nil {
			return err
		}
		return c.cgroup.StartFromThread(cmd)
	})
}

// kill must be called only once.
func (c *crun) kill() {
	if c.cgroup != nil {
		c.cgroup.Kill()
	}
	if c.cmd != nil && c.cmd.Process != nil {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait() // It was killed.
	}
}

// remove waits for the container's processes to end, and removes its traces. It can be repeated.
func (c *crun) remove() (err error) {
	if c.cgroup != nil {
		err = c.cgroup.Destroy()
	}
	if c.cmd == nil {
		return err
	}
	files := c.backend.namespace.files
	return errors.Join(err, files.RemoveAll(c.configFile()), files.RemoveAll(filepath.Join(stateDir, c.id)))
}
