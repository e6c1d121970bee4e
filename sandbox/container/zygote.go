package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
	"example.com/kiln/sandbox/seccomp"
	"example.com/kiln/sandbox/wire"
)

// zygote is a started Python in a container of crun's, which forks into a new container for each job: see zygote.py.
// That spares a job the starts of crun and of Python. The copies end with it, since their pid namespaces lie in its.
type zygote struct {
	crun
	control *sandbox.Socket
	// output is what crun and Python print. Nothing reads it unless the zygote fails.
	output *os.File
}

// canFork says whether containers of spec may come from a zygote. A zygote has the right to mount, and
// all its copies pass through it, so its Python must be from one of kiln's own recipes.
func canFork(spec sandbox.Spec) bool {
	return spec.Warm != nil && spec.Image.Recipe != "" && !spec.Layered() && len(spec.Writable) == 0
}

// zygoteLimits leave room for large preloaded modules, and for the copies that have not yet joined their own cgroups.
var zygoteLimits = cgroup.Limits{MemoryBytes: 2 << 30, CPUs: float64(runtime.NumCPU()), Pids: 4096}

// zygoteFile is the name of zygote.py in the zygote's wire.SupportDir.
const zygoteFile = "zygote.py"

// startZygote returns once the zygote has shown that it can make a container.
func (b *Backend) startZygote(ctx context.Context, spec sandbox.Spec) (*zygote, error) {
	z := &zygote{crun: b.newCrun("zygote-")}
	err := z.start(spec)
	if err == nil {
		err = z.try(ctx, spec)
	}
	if err != nil {
		return nil, errors.Join(err, z.Close())
	}
	return z, nil
}

func (z *zygote) start(spec sandbox.Spec) error {
	root, err := z.backend.mounts.rootFor(spec)
	if err != nil {
		return err
	}
	description, err := ociSpec(spec, root.path())
	if err != nil {
		return err
	}
	script, err := zygoteScript(description, spec)
	if err != nil {
		return err
	}
	if err := z.writeSupport(append(slices.Clip(spec.Warm.Support), sandbox.File{Path: zygoteFile, Mode: 0o644, Data: script})); err != nil {
		return err
	}
	if err := z.describe(description, *spec.Warm); err != nil {
		return err
	}
	if err := z.makeCgroup(zygoteLimits); err != nil {
		return err
	}
	cmd, err := z.command(description, "--preserve-fds", "1")
	if err != nil {
		return err
	}

	// Python's streams remember what kind of file they were opened on, so these are of the kinds that a job gets.
	stdin, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	var output, control *os.File
	var errs [2]error
	z.output, output, errs[0] = os.Pipe()
	z.control, control, errs[1] = sandbox.NewSocket()
	input := os.NewFile(uintptr(stdin), "stdin")
	defer func() { _, _, _ = input.Close(), output.Close(), control.Close() }()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = input, output, output, []*os.File{control}
	return z.run(cmd, root)
}

func (z *zygote) supportDir() string { return filepath.Join(bundlesDir, z.id) }

func (z *zygote) writeSupport(support []sandbox.File) error {
	files := z.backend.namespace.files
	for _, file := range support {
		path := filepath.Join(z.supportDir(), file.Path)
		dir := filepath.Dir(path)
		// The modes are set afterwards, so that the umask does not change them.
		err := errors.Join(files.MkdirAll(dir, 0o755), files.Chmod(dir, 0o755), files.WriteFile(path, file.Data, 0o600), files.Chmod(path, file.Mode.Perm()))
		if err != nil {
			return err
		}
	}
	return nil
}

// describe turns the description of a job's container into that of its zygote's.
func (z *zygote) describe(description *specs.Spec, warm sandbox.Warm) (err error) {
	process, linux := description.Process, description.Linux
	process.Args, process.Cwd = warm.Argv, warm.Dir
	process.Env = append(slices.Clip(warm.Env), "KILN_ZYGOTE="+filepath.Join(wire.SupportDir, zygoteFile))
	// These let it map the ids of a copy.
	capabilities := []string{"CAP_SETUID", "CAP_SETGID", "CAP_SETFCAP"}
	process.Capabilities = &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities}
	// A copy can mount a /proc of its own only if nothing in this one is covered.
	linux.MaskedPaths, linux.ReadonlyPaths = slices.DeleteFunc(slices.Clone(linux.MaskedPaths), func(path string) bool { return !outsideProc(path) }), nil
	for i, mount := range description.Mounts {
		if mount.Destination == wire.SupportDir {
			description.Mounts[i] = readOnlyBind(privatePath(z.supportDir()), wire.SupportDir)
		}
	}
	linux.Seccomp, err = seccomp.Profile(zygoteCalls...)
	return err
}

// try has the zygote make a container, which a host may forbid.
func (z *zygote) try(ctx context.Context, spec sandbox.Spec) error {
	in := z.backend.newInstance()
	if err := in.forkFrom(z, spec); err != nil {
		return errors.Join(err, in.Destroy())
	}
	box, err := sandbox.Attach(ctx, in, spec)
	if err != nil {
		_ = z.output.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		text, _ := io.ReadAll(io.LimitReader(z.output, 1000))
		return fmt.Errorf("fork a container: %w; the zygote said %q", err, text)
	}
	return box.Destroy()
}

// fork asks for a container in group, whose agent has these streams. If that fails, the streams close.
func (z *zygote) fork(streams []*os.File, group *cgroup.Group) error {
	cgroups, err := group.OpenToJoin()
	if err != nil {
		return err
	}
	defer cgroups.Close()
	return z.control.Send([]byte("fork"), slices.Concat(streams, cgroups))
}

// Close ends the zygote, and any copy that is left.
func (z *zygote) Close() error {
	z.kill()
	z.control.Close()
	_ = z.output.Close()
	return errors.Join(z.remove(), z.backend.namespace.files.RemoveAll(z.supportDir()))
}
