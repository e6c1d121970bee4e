//go:build gvisor

package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
)

// The first thread stands for the whole process in a memory cgroup. Kept for main, it never starts a sentry.
func init() { runtime.LockOSThread() }

// startInside starts cmd in a cgroup of version 1, which cannot clone into a group. So this thread steps in, forks
// and steps out. The caller has locked its goroutine to the thread.
//
// Moving the sentry afterwards would not do: by then it may have forked the parent of the job's processes.
func startInside(cmd *exec.Cmd, group, own []*os.File) error {
	err := moveThread(group)
	if err == nil {
		err = cmd.Start()
	}
	if stuck := moveThread(own); stuck != nil {
		log.Fatalf("kiln-launcher cannot leave a sandbox's cgroup: %v", stuck)
	}
	return err
}

func moveThread(threadLists []*os.File) error {
	for _, threads := range threadLists {
		if _, err := threads.WriteString("0"); err != nil {
			return err
		}
	}
	return nil
}
