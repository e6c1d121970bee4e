package runner

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// sandboxUser returns the job's user as package sandbox names it.
func sandboxUser(job *jobs.Job) string {
	if !job.NeedsRoot() {
		return ""
	}
	return job.User
}

// setUser makes user the one whose commands and files follow. A sandbox without root has only one user.
func setUser(ctx context.Context, box *sandbox.Sandbox, user string) error {
	if !box.Spec().Root {
		return nil
	}
	return explainUser(user, box.SetUser(ctx, user))
}

// setFirstUser is like setUser, for a new sandbox. Unless the sandbox has earlier work in it, it gives /work to
// the user, who could otherwise not write there, or as root would be refused by git.
func (s *stage) setFirstUser(ctx context.Context) error {
	if !s.spec.Root || s.hasEarlierWork() || s.spec.Checkpoint != "" {
		return setUser(ctx, s.box, s.user)
	}
	mode := fs.FileMode(0o755)
	if s.sharesWorkDir() {
		mode = 0o777
	}
	return explainUser(s.user, s.box.SetUserWithWorkDir(ctx, s.user, mode))
}

// sharesWorkDir says whether several users may come to work in /work.
func (a *attempt) sharesWorkDir() bool { return a.job.Held() && a.job.CanChangeUser() }

func explainUser(user string, err error) error {
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		return endWith(jobs.StatusSetupError, "Nothing can run as %q (user): %s.", user, refused.Reason)
	}
	return err
}

// blameRoot turns a failure of the agent into the job's status, if the job has run as root in that sandbox. Root can
// kill the agent or answer in its place, and must not get a retry or escape its verdict that way.
func (a *attempt) blameRoot(err error) error {
	_, refused := errors.AsType[*sandbox.RefusedError](err)
	if !refused && !errors.Is(err, sandbox.ErrLost) && !errors.Is(err, sandbox.ErrAgent) {
		return err
	}
	if slices.ContainsFunc(a.stages, func(s *stage) bool { return s.used && s.box != nil && s.box.Spec().Root }) {
		return endWith(jobs.StatusSandboxCrash, "The sandbox stopped working after the job had run with root: %s.", err)
	}
	return err
}
