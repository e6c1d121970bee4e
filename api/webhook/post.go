package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"example.com/kiln/internal/tracing"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

const (
	maxReplyBytes = 64 << 10
	// replyBodyTimeout is how long a reply's body is read, only so that its connection can be used again.
	replyBodyTimeout = time.Second
)

// newTransport returns a transport that dials only what the policy allows. It uses no proxy, since the policy
// could not check what a proxy dials. Used without an http.Client, it follows no redirect.
func newTransport(policy egress.AddressPolicy) *http.Transport {
	return &http.Transport{
		DialContext:            policy.Dialer().DialContext,
		TLSHandshakeTimeout:    defaultTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxReplyBytes,
		MaxIdleConns:           maxPerTenant,
		MaxIdleConnsPerHost:    maxPerOrigin,
		IdleConnTimeout:        30 * time.Second,
	}
}

// reply is what came of one request.
type reply struct {
	status     int
	retryAfter time.Duration
	// failure is empty if the receiver took the event.
	failure string
	// final says that trying again cannot help.
	final bool
	// cause is kiln's own error, which is for the log alone.
	cause error
}

func (s *Sender) post(ctx context.Context, delivery store.ClaimedDelivery, method string, body []byte) reply {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request, err := newRequest(ctx, delivery, method, body)
	if err != nil {
		return reply{failure: "the URL cannot be requested"}
	}
	transport := s.tenants
	if delivery.TenantID == store.Operator {
		transport = s.operator
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return reply{failure: s.explain(err)}
	}
	defer response.Body.Close()
	defer time.AfterFunc(replyBodyTimeout, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // Only the status matters.

	got := reply{status: response.StatusCode, retryAfter: parseRetryAfter(response.Header.Get("Retry-After"), time.Now())}
	switch class := got.status / 100; {
	case class == 2:
	case got.status == http.StatusGone:
		got.failure, got.final = "the receiver answered 410, so it wants no more events", true
	case class == 3:
		got.failure = fmt.Sprintf("the receiver answered %d, and redirects are not followed", got.status)
	default:
		got.failure = fmt.Sprintf("the receiver answered %d", got.status)
	}
	return got
}

func newRequest(ctx context.Context, delivery store.ClaimedDelivery, method string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, delivery.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now, signatures := time.Now(), make([]string, len(delivery.Secrets))
	for i, secret := range delivery.Secrets {
		signer, err := standardwebhooks.NewWebhookRaw(secret)
		if err == nil {
			signatures[i], err = signer.Sign(delivery.ID, now, body)
		}
		if err != nil {
			return nil, err
		}
	}
	// In lower case, as the specification has them, for receivers that look them up by exact name.
	request.Header["webhook-id"] = []string{delivery.ID}
	request.Header["webhook-timestamp"] = []string{strconv.FormatInt(now.Unix(), 10)}
	request.Header["webhook-signature"] = []string{strings.Join(signatures, " ")}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "kiln")
	if traceparent := tracing.Traceparent(ctx); traceparent != "" {
		request.Header.Set(tracing.Header, traceparent)
	}
	// This is not sent. It lets net/http try again at once on a kept connection that the receiver had closed.
	request.Header["Idempotency-Key"] = nil
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// explain describes a failure to the tenant. It never uses the error's own text, which may quote what a server
// sent or name an internal address.
func (s *Sender) explain(err error) string {
	if denied, ok := errors.AsType[*egress.DeniedError](err); ok {
		return explainDenial(denied)
	}
	if lookUp, ok := errors.AsType[*net.DNSError](err); ok {
		if lookUp.IsNotFound {
			return "there is no such host"
		}
		return "the host's name cannot be looked up"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's certificate is expired, for another name, or not trusted"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Sprintf("the receiver did not answer within %s", s.Timeout)
	}
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return "the connection failed: " + number.Error()
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "kiln stopped before the receiver answered"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the receiver closed the connection without an answer"
	}
	return "the receiver's answer is not valid HTTP or TLS, or its headers are too large"
}
