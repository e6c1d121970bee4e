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

// steadyStream is how long a connection must last to reset the backoff, if it brings no data.
const steadyStream = 10 * time.Second

// stream passes each line of the answer to visit, until visit returns false. If the connection breaks it sends r
// again, so visit must keep the cursor in r's query up to date. If earlyEnd is not nil, the end of the answer
// counts as that failure and is retried.
func (c *Client) stream(ctx context.Context, r request, earlyEnd error, visit func(line []byte) bool) error {
	for retries := (backoff{client: c}); ; {
		body, err := c.open(ctx, r)
		if err == nil {
			opened, from := time.Now(), r.query.Get("cursor")
			err = eachLine(body, visit)
			if errors.Is(err, errEndOfLines) {
				err = earlyEnd
			}
			// The backoff is reset only by progress, so a stream that always breaks at once is given up in the
			// end.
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
		}
		if !visit(line) {
			return nil
		}
	}
}
