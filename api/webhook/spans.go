package webhook

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"example.com/kiln/internal/tracing"
	"example.com/kiln/store"
)

// sendInSpan makes one try a span of its job's trace. The span leaves out the URL, which may hold a secret.
func (s *Sender) sendInSpan(ctx context.Context, delivery store.ClaimedDelivery) reply {
	ctx, span := tracing.Start(tracing.Continue(ctx, delivery.Traceparent), "kiln.webhook", trace.WithSpanKind(trace.SpanKindClient))
	got := s.send(ctx, delivery)
	span.SetAttributes(attribute.String("kiln.delivery.id", delivery.ID), attribute.String("kiln.delivery.type", string(delivery.Type)),
		attribute.Int("kiln.delivery.try", delivery.Try), attribute.Int("http.response.status_code", got.status))
	tracing.End(span, got.failure)
	return got
}
