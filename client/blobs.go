package client

import (
	"context"
	"errors"
	"net/http"

	"example.com/kiln/jobs"
)

// PutBlob stores data for jobs to refer to, and returns its digest. It sends
// nothing that the server already has.
func (c *Client) PutBlob(ctx context.Context, data []byte) (string, error) {
	digest := jobs.Digest(data)
	if has, err := c.HasBlob(ctx, digest); has || err != nil {
		return digest, err
	}
	_, err := c.fetch(ctx, request{method: http.MethodPut, path: "/v1/blobs", body: section(data), contentType: "application/octet-stream"})
	return digest, err
}

// HasBlob says whether the tenant has a blob. Asking counts as a use of it.
func (c *Client) HasBlob(ctx context.Context, digest string) (bool, error) {
	_, err := c.fetch(ctx, request{method: http.MethodHead, path: "/v1/blobs/" + segment(digest)})
	if problem := new(jobs.Problem); errors.As(err, &problem) && problem.Status == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}
