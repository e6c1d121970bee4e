package client

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"example.com/kiln/jobs"
)

// backoff spaces the retries of one call.
type backoff struct {
	client *Client
	since  time.Time
	step   time.Duration
}

// pause waits until it is time to try again after err, or returns the error to give up with.
func (b *backoff) pause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.step = min(max(2*b.step, 100*time.Millisecond), 4*time.Second)
	pause := b.step/2 + rand.N(b.step/2)
	if problem := new(jobs.Problem); errors.As(err, &problem) {
		pause += time.Duration(problem.RetryAfterSeconds) * time.Second
	}
	if !isTransient(err) || time.Since(b.since)+pause > b.client.retryTimeout() {
		return err
	}
	if b.client.config.OnRetry != nil {
		b.client.config.OnRetry(err, pause)
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) retryTimeout() time.Duration {
	switch {
	case c.config.RetryFor != 0:
		return c.config.RetryFor
	case c.answered.Load():
		return 5 * time.Minute
	default:
		// Most likely the URL is wrong.
		return 3 * time.Second
	}
}

func isTransient(err error) bool {
	var problem *jobs.Problem
	var certificate *tls.CertificateVerificationError
	if !errors.As(err, &problem) {
		return !errors.As(err, &certificate) && !errors.Is(err, http.ErrSchemeMismatch)
	}
	switch problem.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return problem.Type != jobs.ProblemBatchOverCap
	}
	return false
}
