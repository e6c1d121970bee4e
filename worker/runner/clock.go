package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/kiln/jobs"
)

// minGrace is the shortest grace period: the time past total_seconds in which an attempt may judge its last run and fetch its files.
const minGrace = 2 * time.Second

var errOutOfTime = errors.New("the attempt is out of time")

// clock counts an attempt's time against total_seconds. It is paused for the work that has
// a limit of its own, and for the waits that are not the job's doing.
type clock struct {
	total time.Duration
	// spent is the time that was counted before resumed.
	spent   time.Duration
	resumed time.Time
	pauses  int
	// extra lengthens the grace period.
	extra time.Duration
	// alarm, if set, interrupts the attempt when the grace period has run out too.
	alarm *time.Timer
}

func startClock(total time.Duration) clock { return clock{total: total, resumed: time.Now()} }

// enforce returns a context that ends with errOutOfTime once the time and the grace period are used up.
// Steps do without it: an interruption would destroy their sandbox, whose longest life bounds them already.
func (c *clock) enforce(ctx context.Context) (timed context.Context, stop func()) {
	timed, cancel := context.WithCancelCause(ctx)
	c.alarm = time.AfterFunc(c.untilAlarm(), func() { cancel(errOutOfTime) })
	return timed, func() {
		c.alarm.Stop()
		cancel(nil)
	}
}

// left returns how much of total_seconds is left, which may be negative.
func (c *clock) left() time.Duration {
	if c.pauses > 0 {
		return c.total - c.spent
	}
	return c.total - c.spent - time.Since(c.resumed)
}

func (c *clock) untilAlarm() time.Duration { return c.left() + max(minGrace, c.total/10) + c.extra }

// extendGrace lengthens the grace period. The clock must not be paused.
func (c *clock) extendGrace(extra time.Duration) {
	c.extra += extra
	if c.alarm != nil {
		c.alarm.Reset(c.untilAlarm())
	}
}

// pause stops the clock until resume is called. Pauses may nest.
func (c *clock) pause() (resume func()) {
	c.spent = c.total - c.left()
	c.pauses++
	if c.alarm != nil {
		c.alarm.Stop()
	}
	return func() {
		c.pauses--
		c.resumed = time.Now()
		if c.alarm != nil && c.pauses == 0 {
			c.alarm.Reset(c.untilAlarm())
		}
	}
}

// charge counts time that passed during the current pause, unless that pause is nested in another.
func (c *clock) charge(spent time.Duration) {
	if c.pauses == 1 {
		c.spent += spent
	}
}

// refund takes back time that was counted. The clock must not be paused.
func (c *clock) refund(spent time.Duration) {
	resume := c.pause()
	c.spent -= spent
	resume()
}

// outOfTime returns the status of a job that has used up total_seconds. It is a checker error
// if the checker took most of that time, unless a case has failed, whose verdict must stand.
func (a *attempt) outOfTime() *jobFault {
	limit, outcome := a.job.Limits.TotalSeconds, &a.run.Outcome
	allPassed := outcome.CasesPassed == nil || *outcome.CasesPassed == len(outcome.Cases)
	if allPassed && a.checkTime > limit.Duration()/2 {
		return &jobFault{status: jobs.StatusCheckerError, message: fmt.Sprintf("The checker failed: It took most of the job's %g s (limits.total_seconds).", limit)}
	}
	return &jobFault{status: jobs.StatusTimeout, message: fmt.Sprintf("The job took more than %g s in all (limits.total_seconds).", limit)}
}
