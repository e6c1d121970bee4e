package store

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// BuildSpec is the spec of a job that builds an image. It reads as a plain job too, which has the build's limits and network.
type BuildSpec struct {
	Build jobs.Build `json:"build"`
	// Bases has each image that the Dockerfile names, as admission resolved it.
	Bases map[string]BuildBase `json:"bases,omitzero"`
	Job   jobs.Job             `json:",embed"`
}

// BuildBase is an image that a build reads.
type BuildBase struct {
	// Image has its digest, unless it is a worker's own. ID is then empty.
	Image string `json:"image"`
	ID    string `json:"id,omitzero"`
}

// Build returns the spec of a claim of KindBuild.
func (c Claim) Build() (spec BuildSpec, err error) {
	if err := json.Unmarshal(c.spec, &spec); err != nil {
		return spec, fmt.Errorf("the stored build %w: %w", errUnreadable, err)
	}
	return spec, nil
}
