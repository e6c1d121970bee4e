package remote

import (
	"context"
	"fmt"
	"os"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
)

// Artifacts saves the files that jobs collected, in the directory that --artifacts names.
type Artifacts struct {
	// root is nil if no directory was named.
	root *os.Root
}

// OpenArtifacts creates dir. If dir is empty, the Artifacts saves nothing.
func OpenArtifacts(dir string) (*Artifacts, error) {
	if dir == "" {
		return &Artifacts{}, nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, exit.BadInput(fmt.Errorf("--artifacts: %w", err))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, exit.BadInput(fmt.Errorf("--artifacts: %w", err))
	}
	return &Artifacts{root: root}, nil
}

// Save downloads a result's files. Call it before printing the result, so that a reader finds the files there.
func (a *Artifacts) Save(ctx context.Context, kiln *client.Client, result jobs.Result) error {
	if a.root == nil {
		return nil
	}
	return kiln.SaveArtifacts(ctx, result, a.root)
}

// Close closes the directory.
func (a *Artifacts) Close() {
	if a.root != nil {
		_ = a.root.Close()
	}
}
