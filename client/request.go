package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// request is a call that can be sent any number of times.
type request struct {
	method, path   string
	query          url.Values
	body           *io.SectionReader
	contentType    string
	idempotencyKey string
	// content takes the place of body in an upload, which can be sent only once.
	content io.Reader
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query}
}

// segment escapes text as one segment of a path. It escapes "." and ".." too, which would otherwise lead to
// another route.
func segment(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// call returns the JSON answer to r.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer T
	data, err := c.fetch(ctx, r)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, fmt.Errorf("%s does not answer as kiln does: %w", c.config.URL, err)
	}
	return answer, nil
}

// fetch returns the whole answer to r.
func (c *Client) fetch(ctx context.Context, r request) ([]byte, error) {
	for retries := (backoff{client: c}); ; {
		var data []byte
		body, err := c.open(ctx, r)
		if err == nil {
			data, err = io.ReadAll(body)
			_ = body.Close()
		}
		if err == nil {
			return data, nil
		}
		if err := retries.pause(ctx, err); err != nil {
			return nil, err
		}
	}
}

// open sends r once, and returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	response, err := c.send(ctx, r) //nolint:bodyclose // The caller closes what is returned.
	if err != nil {
		cancel(nil)
		return nil, err
	}
	c.answered.Store(true)
	body := &timedBody{body: response.Body, cancel: cancel}
	if response.StatusCode/100 == 2 {
		return body, nil
	}
	defer body.Close()
	return nil, readProblem(response, body)
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	target := c.config.URL + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	sent, err := http.NewRequestWithContext(ctx, r.method, target, nil)
	if err != nil {
		return nil, err
	}
	if r.body != nil && r.body.Size() > 0 {
		sent.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(r.body, 0, r.body.Size())), nil
		}
		sent.Body, _ = sent.GetBody()
		sent.ContentLength = r.body.Size()
		sent.Header.Set("Content-Type", r.contentType)
		if sent.ContentLength > 1<<20 {
			// A refusal then arrives as itself, not as a broken connection.
			sent.Header.Set("Expect", "100-continue")
		}
	}
	if r.content != nil {
		sent.Body = io.NopCloser(r.content)
		sent.Header.Set("Content-Type", r.contentType)
	}
	if r.idempotencyKey != "" {
		sent.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	sent.Header.Set("Authorization", "Bearer "+c.config.Token)
	response, err := c.config.HTTPClient.Do(sent)
	if failure := new(url.Error); errors.As(err, &failure) {
		return nil, fmt.Errorf("cannot reach %s: %w", c.config.URL, failure.Err)
	}
	return response, err
}

// readProblem returns the problem in an error response. It makes one up if the body is no problem document, as
// from a proxy.
func readProblem(response *http.Response, body io.Reader) *jobs.Problem {
	var problem jobs.Problem
	if err := json.UnmarshalRead(io.LimitReader(body, 1<<20), &problem); err != nil || problem.Detail == "" {
		problem = jobs.Problem{Title: http.StatusText(response.StatusCode), Detail: "the server answered " + response.Status}
	}
	problem.Status = response.StatusCode
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		problem.RetryAfterSeconds = seconds
	}
	return &problem
}

// readTimeout is how long one read may take. The server sends several heartbeats in that time.
const readTimeout = 90 * time.Second

var errSilent = errors.New("the server fell silent")

// timedBody fails a read that hangs, as it does when the server's host vanishes.
type timedBody struct {
	body   io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *timedBody) Read(buffer []byte) (int, error) {
	defer time.AfterFunc(readTimeout, func() { b.cancel(errSilent) }).Stop()
	return b.body.Read(buffer)
}

func (b *timedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
