package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/kiln/internal/tracing"
	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

// traceAttempt records the wait of a job or a step since its admission, and starts the span of its attempt.
// Call end once that is recorded. A failure says that the attempt has no result of its own.
func (w *Worker) traceAttempt(traceparent, id string, attempt int, queued time.Duration) (end func(run runner.Run, failure error)) {
	ctx := tracing.Continue(context.Background(), traceparent)
	names := trace.WithAttributes(attribute.String("kiln.job.id", id), attribute.Int("kiln.attempt", attempt))
	_, wait := tracing.Start(ctx, "kiln.queue", names, trace.WithTimestamp(time.Now().Add(-queued)))
	wait.End()
	_, span := tracing.Start(ctx, "kiln.attempt", names, trace.WithSpanKind(trace.SpanKindConsumer))
	return func(run runner.Run, failure error) {
		if !span.IsRecording() {
			return
		}
		outcome, usage := run.Outcome, run.Outcome.Usage
		span.SetAttributes(
			attribute.String("kiln.worker", w.id), attribute.String("kiln.backend", string(w.Backend)),
			attribute.String("kiln.status", string(outcome.Status)), attribute.String("kiln.verdict", string(outcome.Verdict)),
			attribute.Int64("kiln.start_ms", usage.StartMS), attribute.Int64("kiln.setup_ms", usage.SetupMS), attribute.Int64("kiln.compile_ms", usage.CompileMS),
			attribute.Int64("kiln.wall_ms", usage.WallMS), attribute.Int64("kiln.cpu_ms", usage.CPUMS))
		for _, event := range run.Events {
			span.AddEvent(string(event.Kind), trace.WithTimestamp(event.Time))
		}
		// What the program did is no error. The audit log has the cause of one, which may quote the job.
		switch {
		case outcome.Status == jobs.StatusInfraError, failure != nil && !isRoutine(failure):
			tracing.End(span, "kiln failed")
		default:
			span.End()
		}
	}
}

// isRoutine says whether an attempt was cut short although nothing went wrong.
func isRoutine(failure error) bool {
	return mustWait(failure) || slices.ContainsFunc([]error{errCancelled, errNoSlot, errStopping, errHandedOver}, func(routine error) bool { return errors.Is(failure, routine) })
}
