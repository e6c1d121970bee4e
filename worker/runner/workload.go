package runner

import (
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// workloadFor says what to tune the sandbox of one of a job's stages for. It is the only place that decides this.
//
// A job with code is a snippet, whose cost is mostly its sandbox's start. So is its compiler, which has one short
// source to build. A command, a test suite, a set-up or a held sandbox runs real tools, which make many system calls.
// So does code that asks for root or a disk.
func workloadFor(job *jobs.Job, purpose purpose) sandbox.Workload {
	switch {
	case purpose == purposeSetup, job.Code == nil, job.JUnit != "", job.NeedsRoot(), job.HasDisk():
		return sandbox.WorkloadTools
	default:
		return sandbox.WorkloadSnippet
	}
}
