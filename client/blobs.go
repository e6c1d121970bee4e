package client

import (
	"context"
	"errors"
	"net/http"

	"example.com/kiln/jobs"
)

// PutBlob uploads data as a blob, and returns the digest by which jobs name it. It skips the upload if the tenant
// already has the blob.
func (c *Client) PutBlob(ctx context.Context, data []byte) (string, error) {
	digest := jobs.Digest(data)
	if has, err := c.HasBlob(ctx, digest); has || err != nil {
		return digest, err
	}
	_, err := c.fetch(ctx, request{method: http.MethodPut, path: "/v1/blobs", body: section(data), contentType: "application/octet-stream"})
	return digest, err
}

// HasBlob reports whether the tenant has a blob. The call counts as a use of the blob, which puts off its expiry.
func (c *Client) HasBlob(ctx context.Context, digest string) (bool, error) {
	_, err := c.fetch(ctx, request{method: http.MethodHead, path: "/v1/blobs/" + segment(digest)})
	if problem := new(jobs.Problem); errors.As(err, &problem) && problem.Status == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}
