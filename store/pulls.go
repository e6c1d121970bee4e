package store

import (
	"fmt"
	"slices"
	"strings"
)

// An image that is no worker's own, and a snapshot in the bucket, are pulled to a worker before any job that needs them is released to it.

// PullID names something that workers pull. The zero value is nothing.
type PullID string

const imagePull, snapshotPull = "image/", "snapshot/"

// ImagePull returns the PullID of an image.
func ImagePull(id string) PullID { return PullID(imagePull + id) }

// SnapshotPull returns the PullID of a snapshot in the bucket.
func SnapshotPull(id string) PullID { return PullID(snapshotPull + id) }

// Image returns the id of the image that p names, if it names one.
func (p PullID) Image() (id string, ok bool) { return strings.CutPrefix(string(p), imagePull) }

// Snapshot returns the id of the snapshot that p names, if it names one.
func (p PullID) Snapshot() (id string, ok bool) { return strings.CutPrefix(string(p), snapshotPull) }

// Pull returns what a worker must have pulled to run such a job.
func (n Need) Pull() PullID {
	switch {
	case n.Snapshot.Store == BucketStore:
		return SnapshotPull(n.Snapshot.ID)
	case n.FleetImage != "":
		return ImagePull(n.FleetImage)
	}
	return ""
}

// Pulls is the part of a worker's profile that says what it has pulled.
type Pulls struct {
	// Puller is the worker's id, from its first pull on. It gives the worker a route of its own, which then stays the same.
	Puller string `json:"puller,omitzero"`
	// Pulled is sorted. It includes what has failed for good, so that those jobs are released and learn why.
	Pulled []PullID `json:"pulled,omitzero"`
	// Unused has those of Pulled that no job has used yet.
	Unused []PullID `json:"unused,omitzero"`
	// Failed has those of Pulled that have failed.
	Failed  []PullID                `json:"failed,omitzero"`
	Pulling map[PullID]PullProgress `json:"pulling,omitzero"`
}

// PullProgress says how far a pull has come.
type PullProgress struct {
	Bytes int64 `json:"bytes"`
	Total int64 `json:"total"`
	// Failure says why the last try failed, until the next makes progress.
	Failure string `json:"failure,omitzero"`
}

// HasPulled says whether the worker has that. It is true for nothing.
func (p Pulls) HasPulled(id PullID) bool {
	_, found := slices.BinarySearch(p.Pulled, id)
	return found || id == ""
}

// HasFailed says whether that pull has failed for good on the worker.
func (p Pulls) HasFailed(id PullID) bool { return slices.Contains(p.Failed, id) }

// HasOrIsPulling says whether the worker has that, or may yet.
func (p Pulls) HasOrIsPulling(id PullID) bool {
	_, pulling := p.Pulling[id]
	return pulling || p.HasPulled(id) && !p.HasFailed(id)
}

// pullDelay says how far the workers, none of which has it yet, have come with a pull.
func (f Fleet) pullDelay(id PullID) string {
	what, _, _ := strings.Cut(string(id), "/")
	text := fmt.Sprintf("the job's %s is next to be pulled", what)
	for _, w := range f {
		progress, pulling := w.Pulling[id]
		switch {
		case pulling && progress.Failure == "":
			return fmt.Sprintf("the job's %s is being pulled: %d of %d MB", what, progress.Bytes>>20, (progress.Total+1<<20-1)>>20)
		case pulling:
			text = fmt.Sprintf("pulling the job's %s has failed, and will be tried again: %s", what, progress.Failure)
		}
	}
	return text
}
