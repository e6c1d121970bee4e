package firecracker

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent/guest"
	"example.com/kiln/sandbox/sandboxtest"
)

// emulated is a guest under plain QEMU, which needs no KVM. A virtio port stands in for vsock.
type emulated struct {
	io.Reader
	io.Writer
	stop func()
}

func (emulated) Measure() (sandbox.Measurement, error) { return sandbox.Measurement{}, nil }
func (e emulated) Destroy() error                      { e.stop(); return nil }

func emulate(t *testing.T, spec sandbox.Spec) emulated {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("the guest kernel is for x86-64")
	}
	if _, err := exec.LookPath("qemu-system-x86_64"); err != nil {
		sandboxtest.Missing(t, "QEMU is not installed: run `deploy/setup test`")
	}
	initramfs, console := filepath.Join(t.TempDir(), "initramfs"), filepath.Join(t.TempDir(), "console")
	must(t, writeInitramfs(initramfs, sandboxtest.Agent(t)))

	ctx, cancel := context.WithTimeout(t.Context(), 2*testTimeout)
	t.Cleanup(cancel)
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-machine", "microvm", "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-m", fmt.Sprint(sizeFor(spec).memoryMiB),
		// The default firmware of newer QEMUs puts its ACPI tables on top of the initramfs.
		"-bios", "qboot.rom",
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "file:"+console,
		"-kernel", testKernel(t), "-initrd", initramfs,
		// On a busy host, the kernel's attempts to time the emulated clock can fail, and it panics if the timer's first ticks are late.
		"-append", commandLine(true, "tsc_early_khz=2000000", "no_timer_check", guest.DeviceVariable+"=/dev/vport0p1"),
		"-chardev", "stdio,id=agent,signal=off", "-device", "virtio-serial-device", "-device", "virtserialport,chardev=agent",
		"-drive", "id=root,if=none,format=raw,readonly=on,file.locking=off,file="+spec.Image.RootFS, "-device", "virtio-blk-device,drive=root")
	for i, layer := range spec.AllLayers() {
		qemu.Args = append(qemu.Args, "-drive", "id="+layerFile(i)+",if=none,format=raw,readonly=on,file="+layer, "-device", "virtio-blk-device,drive="+layerFile(i))
	}
	if spec.Disk {
		disk := filepath.Join(t.TempDir(), diskFile)
		must(t, makeDisk(disk, spec.DiskBytes, 0))
		qemu.Args = append(qemu.Args, "-drive", "id=disk,if=none,format=raw,file="+disk, "-device", "virtio-blk-device,drive=disk")
	}
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	qemu.Stderr = t.Output()
	toGuest, err := qemu.StdinPipe()
	must(t, err)
	fromGuest, err := qemu.StdoutPipe()
	must(t, err)
	must(t, qemu.Start())
	stop := sync.OnceFunc(func() { cancel(); _ = qemu.Wait() })
	t.Cleanup(func() {
		stop()
		if t.Failed() {
			text, _ := os.ReadFile(console)
			t.Logf("console:\n%s", text)
		}
	})
	return emulated{Reader: fromGuest, Writer: toGuest, stop: stop}
}

func TestGuestUnderQEMU(t *testing.T) {
	spec := guestSpec(t)
	machine := emulate(t, spec)
	must(t, readGreeting(machine))
	box, err := sandbox.Attach(t.Context(), machine, spec)
	must(t, err)
	checkGuest(t, box)
}

func TestGuestUnderQEMUSaysWhyItIsNotReady(t *testing.T) {
	spec := testSpec(t)
	spec.Image.RootFS = filepath.Join(t.TempDir(), "blank")
	must(t, os.WriteFile(spec.Image.RootFS, make([]byte, mib), 0o644))
	if err := readGreeting(emulate(t, spec)); err == nil || !strings.Contains(err.Error(), "mount /dev/vda") {
		t.Errorf("got %v, want the failed mount", err)
	}
}

func TestGuestUnderQEMUWithRootAndADisk(t *testing.T) {
	spec := testSpec(t)
	spec.Image = sandboxtest.WithOwners(t, spec.Image)
	spec.Root, spec.Disk, spec.DiskBytes = true, true, 2*spec.MemoryBytes
	machine := emulate(t, spec)
	must(t, readGreeting(machine))
	box, err := sandbox.Attach(t.Context(), machine, spec)
	must(t, err)
	must(t, box.SetUser(t.Context(), "root"))
	for _, check := range []struct{ name, script, want string }{
		{"users", "/usr/sbin/useradd ada && su ada -c 'id -un; stat -c %a /usr/bin/su'", "ada 4755"},
		{"the image can change", "mv /usr/share/doc /doc && rm /usr/bin/curl && echo done", "done"},
		{"limits", "{ echo max >/sys/fs/cgroup/job/memory.max; } 2>&1 | grep -o Read-only", "Read-only"},
		{"no drive", "mknod /disk b 254 16 2>&1 | grep -o permitted", "permitted"},
		{"a file larger than the memory", fmt.Sprintf("head -c %d /dev/zero >/tmp/big && echo fits", spec.MemoryBytes*5/4), "fits"},
		{"a full disk", fmt.Sprintf("head -c %d /dev/zero 2>&1 >/work/more | grep -o 'No space'", spec.MemoryBytes), "No space"},
	} {
		if got := shell(t, box, check.script); got != check.want {
			t.Errorf("%s: got %q, want %q", check.name, got, check.want)
		}
	}
}

func TestGuestUnderQEMUStacksLayers(t *testing.T) {
	for _, root := range []bool{false, true} {
		spec := testSpec(t)
		spec.Image, spec.Root, spec.Disk = sandboxtest.LayeredImage(t, root, 4), root, root // QEMU's microvm has room for 8 devices.
		machine := emulate(t, spec)
		must(t, readGreeting(machine))
		box, err := sandbox.Attach(t.Context(), machine, spec)
		must(t, err)
		if root {
			must(t, box.SetUser(t.Context(), "root"))
		}
		script, want := sandboxtest.CheckLayeredImage(root)
		if got := shell(t, box, script+"; echo more >>/work/brought; cat /work/brought"); !slices.Equal(strings.Fields(got), strings.Fields(want+" broughtmore")) {
			t.Errorf("with root %t, got %q", root, got)
		}
	}
}
