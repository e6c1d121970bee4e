package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// strandedStep is an unfinished step whose sandbox has finished.
type strandedStep struct {
	ID, Sandbox string
	Tenant      int32
	Started     bool
}

// FinishStrandedSteps finishes the steps whose sandbox has finished, and returns them.
// If Postgres refuses one step, it still finishes the others, and returns the error too.
func (s *Store) FinishStrandedSteps(ctx context.Context) (finished []FinishedJob, err error) {
	steps, err := collect(ctx, s.pool, pgx.RowToStructByPos[strandedStep], `
		select job_id, sandbox_id, tenant_id, worker is not null from steps s
		where (select true from queue where job_id = s.sandbox_id) is null order by sandbox_id, turn`)
	if err != nil {
		return nil, err
	}
	var sandbox, reason string
	var refusals error
	for _, step := range steps {
		if step.Sandbox != sandbox {
			// If the sandbox's result is gone or unreadable, its steps finish without its message.
			result, err := s.Result(ctx, step.Tenant, step.Sandbox)
			if IsTransient(err) {
				return finished, err
			}
			sandbox, reason = step.Sandbox, result.Message
		}
		err := finishStep(ctx, s.pool, kilnActor, Completion{Lease: Lease{JobID: step.ID}, Outcome: step.outcome(reason)})
		switch {
		case IsTransient(err):
			return finished, err
		case err != nil:
			refusals = errors.Join(refusals, err)
		default:
			finished = append(finished, FinishedJob{JobID: step.ID})
		}
	}
	return finished, refusals
}

// outcome returns the step's outcome. reason is the message of its sandbox's result.
func (step strandedStep) outcome(reason string) jobs.Outcome {
	if step.Started {
		return jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusInfraError, Message: "The sandbox ended during this step. " + reason}}
	}
	return jobs.Outcome{Execution: jobs.Execution{Status: jobs.StatusCancelled, Message: "The sandbox ended before this step began. " + reason}}
}
