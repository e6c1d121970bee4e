package client

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/kiln/jobs"
)

// Artifact returns a file that a job collected.
func (c *Client) Artifact(ctx context.Context, id, path string) ([]byte, error) {
	parts := strings.Split(path, "/")
	for i := range parts {
		parts[i] = segment(parts[i])
	}
	return c.fetch(ctx, get(jobPath(id)+"/artifacts/"+strings.Join(parts, "/"), nil))
}

// SaveArtifacts writes what a job collected beneath dir/ID. No path, and no
// link that is already there, can take a file outside dir.
func (c *Client) SaveArtifacts(ctx context.Context, result jobs.Result, dir *os.Root) error {
	for _, artifact := range result.Artifacts {
		if err := c.saveArtifact(ctx, result.ID, artifact, dir); err != nil {
			return fmt.Errorf("saving %q of %s: %w", artifact.Path, result.ID, err)
		}
	}
	return nil
}

func (c *Client) saveArtifact(ctx context.Context, id string, artifact jobs.Artifact, dir *os.Root) error {
	if !filepath.IsLocal(artifact.Path) {
		return os.ErrInvalid
	}
	data, err := c.Artifact(ctx, id, artifact.Path)
	if err != nil {
		return err
	}
	if digest := jobs.Digest(data); digest != "sha256:"+artifact.SHA256 {
		return fmt.Errorf("got %s, which is not what the result names", digest)
	}
	path := filepath.Join(id, artifact.Path)
	if err := dir.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return dir.WriteFile(path, data, 0o666)
}
