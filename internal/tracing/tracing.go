// Package tracing follows a job from node to node with OpenTelemetry. A job's row keeps the traceparent of
// its admission, and each later stage is a child of that span. With no exporter, spans cost next to
// nothing, and a caller's traceparent still reaches its webhook.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the name of the header that carries a span's context, in HTTP and in a Redis task.
const Header = "traceparent"

// Start starts a span.
func Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	return otel.Tracer("kiln").Start(ctx, name, options...)
}

// End ends a span. A failure that is not empty marks it as failed, and must hold nothing that a job or a caller wrote.
func End(span trace.Span, failure string) {
	if failure != "" {
		span.SetStatus(codes.Error, failure)
	}
	span.End()
}

// Continue returns a context whose spans are children of traceparent. One that is empty or malformed is ignored.
func Continue(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: traceparent})
}

// Traceparent names the context's span. It is empty if there is none.
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}
