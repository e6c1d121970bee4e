package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// steadyStream is how long a connection that brings nothing must last to end a run of failures.
const steadyStream = 10 * time.Second

// stream visits the lines of the answer to r until visit returns false. Where a connection
// breaks it sends r again, so visit must keep the cursor in r's query up to date.
// If earlyEnd is not nil, it is the failure that the answer's own end counts as.
func (c *Client) stream(ctx context.Context, r request, earlyEnd error, visit func(line []byte) bool) error {
	for retries := (backoff{client: c}); ; {
		body, err := c.open(ctx, r)
		if err == nil {
			opened, from := time.Now(), r.query.Get("cursor")
			if err = eachLine(body, visit); errors.Is(err, errEndOfLines) {
				err = earlyEnd
			}
			// A stream that breaks at once, time after time, is one run of failures.
			if r.query.Get("cursor") != from || time.Since(opened) > steadyStream {
				retries = backoff{client: c}
			}
		}
		if err == nil {
			return nil
		}
		if err := retries.pause(ctx, err); err != nil {
			return err
		}
	}
}

var errEndOfLines = errors.New("no more lines")

// eachLine visits whole lines, and closes body. It returns nil only if visit has returned false.
func eachLine(body io.ReadCloser, visit func([]byte) bool) error {
	defer body.Close()
	for lines := bufio.NewReaderSize(body, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(bytes.TrimSpace(line)) == 0:
			return errEndOfLines
		case err != nil:
			return fmt.Errorf("the server's answer broke off: %w", err)
		case !visit(line):
			return nil
		}
	}
}
