package client

import (
	"context"
	"io"
	"net/http"

	"example.com/kiln/jobs"
)

func imagePath(name string) string { return "/v1/images/" + segment(name) }

// BuildImage queues a build and returns at once. The build is a job: Events follows its log, and Wait
// returns its result, whose Image has the new image's name and digest if the status is ok.
func (c *Client) BuildImage(ctx context.Context, build jobs.Build, options ...Option) (jobs.Result, error) {
	body, err := marshal(build)
	if err != nil {
		return jobs.Result{}, err
	}
	return call[jobs.Result](ctx, c, submission("/v1/images", section(body), options))
}

// partBytes is the size of the blobs that PutParts makes.
const partBytes = 32 << 20

// PutParts uploads a stream of any size as blobs, for a build's context or one of its layers.
func (c *Client) PutParts(ctx context.Context, stream io.Reader) (parts []jobs.Content, err error) {
	for {
		data, err := io.ReadAll(io.LimitReader(stream, partBytes))
		if err != nil || len(data) == 0 {
			return parts, err
		}
		digest, err := c.PutBlob(ctx, data)
		if err != nil {
			return nil, err
		}
		parts = append(parts, jobs.Content{Blob: digest})
	}
}

// Images returns the images that the tenant's jobs can name, by name.
func (c *Client) Images(ctx context.Context) ([]jobs.Image, error) {
	images, _, err := pageOf[jobs.Image](ctx, c, get("/v1/images", nil), "images")
	return images, err
}

// Image returns the image that a name or an OCI reference stands for now.
func (c *Client) Image(ctx context.Context, name string) (jobs.Image, error) {
	return call[jobs.Image](ctx, c, get(imagePath(name), nil))
}

// RemoveImage removes one of the tenant's own images and returns it. Jobs that are admitted already keep it.
func (c *Client) RemoveImage(ctx context.Context, name string) (jobs.Image, error) {
	return call[jobs.Image](ctx, c, request{method: http.MethodDelete, path: imagePath(name)})
}
