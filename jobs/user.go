package jobs

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The values of Job.User that mean the same in every image. UserJob is the default.
const (
	UserJob  = "job"
	UserRoot = "root"
)

// NeedsRoot says whether the job needs a sandbox with root. Any user but UserJob does, because such a sandbox has
// the image's real owners and set-id programs.
func (j *Job) NeedsRoot() bool { return j.User != "" && j.User != UserJob }

// HasDisk says whether a resolved job may change its whole image. All its files are then on the host's disk, where
// they count against limits.disk_mb and not limits.memory_mb.
func (j *Job) HasDisk() bool { return slices.Contains(j.Writable, "/") }

// CanChangeUser says whether each step of a held sandbox may name a user of its own.
func (j *Job) CanChangeUser() bool { return j.User == UserRoot || j.User == "0" }

var userNamePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}\$?$`)

func checkUser(job *Job) error {
	if job.User == "" {
		return nil
	}
	if !userNamePattern.MatchString(job.User) {
		return fieldError("user", `%s is not a user; give "job", "root", or a name or uid of the image`, quote(job.User))
	}
	isNumber := strings.Trim(job.User, "0123456789") == ""
	if uid, err := strconv.ParseUint(job.User, 10, 31); isNumber && (err != nil || strconv.FormatUint(uid, 10) != job.User) {
		return fieldError("user", "a uid must be below 2147483648, with no leading zero")
	}
	return nil
}

// StepUser returns the user that a step or a process of a held sandbox runs as, if it asks for requested. An empty
// request means the sandbox's own user. The error is a *FieldError.
func (j *Job) StepUser(requested string) (string, error) {
	if differs(requested, cmp.Or(j.User, UserJob)) && !j.CanChangeUser() {
		return "", fieldError("user", `can be chosen only in a sandbox that was opened with "user": "root"; leave it out`)
	}
	user := cmp.Or(requested, j.User)
	return user, checkUser(&Job{User: user})
}

// raiseIsolation keeps a job with root or a disk from the docker backend, which has neither.
func raiseIsolation(job *Job) error {
	field := "user"
	switch {
	case job.NeedsRoot():
	case job.HasDisk():
		field = "writable"
	default:
		return nil
	}
	if job.GPUs > 0 {
		return fieldError(field, "cannot go with gpus: only the docker backend has GPUs, and it has neither root nor a disk")
	}
	if !job.Isolation.Meets(IsolationGVisor) {
		job.Isolation = IsolationGVisor
	}
	return nil
}
