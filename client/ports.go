package client

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// PortRequest returns a request for an HTTP server that listens on port in a held sandbox. target is the path
// and the query on that server, such as "/search?q=kiln". Send it with any http.Client, or give its URL and Header to
// a WebSocket library. The API key in it goes no further than kiln.
func (c *Client) PortRequest(ctx context.Context, sandbox string, port int, method, target string, body io.Reader) (*http.Request, error) {
	address := c.config.URL + sandboxPath(sandbox) + "/ports/" + strconv.Itoa(port) + "/" + strings.TrimPrefix(target, "/")
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	return request, nil
}
