//go:build gvisor

// Command kiln-launcher does what `runsc restore` does for a sandbox with no gofer, many times in one process.
// It starts each sentry through gVisor's own package, which confines it. Its sentries die with it.
//
//	kiln-launcher RUNSC
//
// Its stdin is a socket of packets, on which it gets requests: see sandbox/gvisor/launcher.go. It ends with that socket.
// deploy/gvisor/build compiles it, since only that has gVisor's module.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/log"
	"gvisor.dev/gvisor/runsc/gvisorbinaries"
	"gvisor.dev/gvisor/runsc/specutils"
)

// request is the JSON of a packet.
type request struct {
	ID string
	// Flags are runsc's. BundleDir has config.json, and SnapshotDir the checkpoint.
	Flags                  []string
	BundleDir, SnapshotDir string
	// CPUQuota and CPUPeriod are the cgroup's.
	CPUQuota, CPUPeriod int64
	// Unified says that the cgroup is of version 2.
	Unified bool

	streams [3]*os.File
	// cgroups has the cgroup's directory. For version 1 it has each controller's list of threads, and then those of
	// the launcher's own cgroup.
	cgroups []*os.File
}

func main() {
	log.SetTarget(&log.Writer{Next: io.Discard})
	log.SetLevel(log.Warning)
	// gVisor finds its helpers beside runsc.
	specutils.ExePath = os.Args[1]
	// This helper speeds up only the exit of a sentry that has a network or uses KVM, and would take a thread to wait for.
	gvisorbinaries.FDParking.Name = "unused"
	go reap()
	for {
		r, err := receive()
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		serve(r)
	}
}

// receive exits once the socket is closed.
func receive() (r request, err error) {
	packet, rights := make([]byte, 16<<10), make([]byte, unix.CmsgSpace(4*16))
	size, rightsSize, _, _, err := unix.Recvmsg(unix.Stdin, packet, rights, unix.MSG_CMSG_CLOEXEC)
	if err == unix.EINTR {
		return receive()
	} else if err != nil || size == 0 {
		os.Exit(0)
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil {
		return r, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return r, err
	}
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "request"))
	}
	r.streams, r.cgroups = [3]*os.File(files), files[3:]
	return r, json.Unmarshal(packet[:size], &r)
}

// serve starts the sentry, and restores it in the background. A failure is written to the sandbox's stderr.
func serve(r request) {
	restore, err := launch(r)
	go func() {
		defer closeAll(append(r.cgroups, r.streams[:]...))
		if err == nil {
			err = restore()
		}
		if err != nil {
			fmt.Fprintln(r.streams[2], err)
		}
	}()
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func reap() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	for range ended {
		for {
			if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
				break
			}
		}
	}
}
