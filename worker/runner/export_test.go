package runner

import "context"

// RunOnReadySpare is like Run, but it first waits for the pool's spares.
// It also reports whether the job's sandbox had warmed up.
func (r *Runner) RunOnReadySpare(ctx context.Context, task Task) (run Run, warmedUp bool, err error) {
	r.pool.WaitForSpares()
	session := r.NewSession(task)
	err = session.runOnlyStep(ctx)
	if err == nil {
		warmedUp = session.attempt.stages[0].box.WarmedUp()
	}
	run, err = session.Close(err)
	return run, warmedUp, err
}
