package jobs

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is the saved state of a held sandbox. A job or a held sandbox starts from it by naming it in Job.Snapshot.
type Snapshot struct {
	ID        string        `json:"snapshot"`
	State     SnapshotState `json:"state" enum:"pending,ready" doc:"pending only if the wait for a new snapshot ended first."`
	Name      string        `json:"name,omitzero"`
	SandboxID string        `json:"sandbox_id" doc:"The held sandbox that it was taken of."`
	Processes bool          `json:"processes" doc:"Whether it has the sandbox's processes as well as its files."`
	Bytes     int64         `json:"bytes" doc:"What it counts against the tenant's quota."`
	Backend   string        `json:"backend,omitzero"`
	Image     string        `json:"image,omitzero" doc:"The image's name and digest."`
	CreatedAt time.Time     `json:"created_at,omitzero"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`
}

// SnapshotState says whether a snapshot can be used yet.
type SnapshotState string

// The states of a snapshot.
const (
	SnapshotPending SnapshotState = "pending"
	SnapshotReady   SnapshotState = "ready"
)

// SnapshotRequest says how to take a snapshot. The zero value asks for the defaults.
type SnapshotRequest struct {
	Name        string `json:"name,omitzero" doc:"The caller's label."`
	KeepSeconds Amount `json:"keep_seconds,omitzero" doc:"How long until it expires. The default is 7 days, and the maximum 30."`
	Processes   *bool  `json:"processes,omitzero" doc:"false keeps only the files. The default is to keep the processes too, where the backend can."`
}

const (
	defaultSnapshotSeconds = 7 * 24 * 3600
	maxSnapshotSeconds     = 30 * 24 * 3600
)

// Resolve checks the request and fills in its defaults. The error is a *FieldError.
func (r SnapshotRequest) Resolve() (SnapshotRequest, error) {
	if !(r.KeepSeconds >= 0 && r.KeepSeconds <= maxSnapshotSeconds) {
		return r, fieldError("keep_seconds", "must be above 0, and at most %d (30 days)", maxSnapshotSeconds)
	}
	r.KeepSeconds, r.Processes = cmp.Or(r.KeepSeconds, defaultSnapshotSeconds), cmp.Or(r.Processes, new(true))
	return r, CheckName("name", r.Name)
}

// Inherited returns the fields of a resolved held sandbox that jobs from its snapshots inherit.
func (j *Job) Inherited() Job {
	return Job{
		Language: j.Language, Image: j.Image, User: j.User, Workdir: j.Workdir, Writable: j.Writable, Env: j.Env,
		Limits: Limits{CPUs: j.Limits.CPUs, MemoryMB: j.Limits.MemoryMB, DiskMB: j.Limits.DiskMB, Pids: j.Limits.Pids},
	}
}

// Inherit returns a job that starts from a snapshot, with the fields that Inherited gave for the snapshot's
// sandbox. The job may add to env and name another language. Any other difference is a *FieldError.
func (j Job) Inherit(inherited Job) (Job, error) {
	if j.Setup != nil {
		return Job{}, fieldError("setup", "cannot go with snapshot; run its commands in the sandbox before you take the snapshot")
	}
	if field := firstNotInherited(inherited, j); field != "" {
		return Job{}, fieldError(field, "is fixed by the snapshot; leave it out")
	}
	j.Image, j.User, j.Workdir, j.Writable = inherited.Image, inherited.User, inherited.Workdir, slices.Clone(inherited.Writable)
	j.Language, j.Env, j.Limits = cmp.Or(j.Language, inherited.Language), merged(inherited.Env, j.Env), j.Limits.Over(inherited.Limits)
	j.Limits.CompileMemoryMB = j.Limits.MemoryMB // A compiler starts from the snapshot too.
	return j, nil
}

// firstNotInherited returns the first field in which the job asks for another sandbox than its snapshot was taken of.
func firstNotInherited(inherited, job Job) string {
	sorted := func(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }
	switch {
	case differs(job.User, cmp.Or(inherited.User, UserJob)):
		return "user"
	case differs(job.Workdir, cmp.Or(inherited.Workdir, DefaultWorkdir)):
		return "workdir"
	case job.Writable != nil && !slices.Equal(sorted(job.Writable), sorted(inherited.Writable)):
		return "writable"
	case job.Limits.CompileMemoryMB == inherited.Limits.MemoryMB:
		job.Limits.CompileMemoryMB = 0
	}
	return firstChanged(&inherited, &job)
}
