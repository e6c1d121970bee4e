package admit

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/kiln/internal/tracing"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// admit commits a submission within a span, which becomes the parent of all that happens to its jobs.
func (g *Gate) admit(ctx context.Context, submission store.Submission, prepare func(*preparer) error) (Receipt, error) {
	ctx, span := tracing.Start(ctx, "kiln.admit", trace.WithSpanKind(trace.SpanKindProducer))
	submission.Traceparent = tracing.Traceparent(ctx)
	receipt, err := g.commit(ctx, submission, prepare)

	idKey, failure := "kiln.job.id", ""
	if submission.Batch {
		idKey = "kiln.batch.id"
	}
	if refusal, refused := errors.AsType[*jobs.Problem](asProblem(err)); refused {
		failure = refusal.Title
	} else if err != nil {
		failure = "kiln failed"
	}
	span.SetAttributes(attribute.String("kiln.tenant", submission.Caller.Tenant.Name), attribute.String(idKey, receipt.ID),
		attribute.Int("kiln.jobs", submission.Count), attribute.Bool("kiln.repeat", receipt.Repeat))
	tracing.End(span, failure)
	return receipt, err
}
