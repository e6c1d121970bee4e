package store

import (
	"slices"
	"strings"
)

// SnapshotRef names a snapshot and the store that has its bytes. The zero value is no snapshot.
//
// A job from a snapshot is routed by the store alone, so a worker's route changes with its store's first snapshot and no other.
type SnapshotRef struct{ ID, Store string }

// BucketStore is the store of a snapshot that is in the bucket, which any worker can pull.
const BucketStore = "bucket"

// onDisk returns what the job needs on a worker's disk, as the queue's column images has it:
// the names of images, and then "+ID" for an image of the fleet's, or "@STORE/ID" if it starts from a snapshot.
func (n Need) onDisk() []string {
	switch {
	case n.Snapshot.ID != "":
		return append(slices.Clip(n.Images), "@"+n.Snapshot.Store+"/"+n.Snapshot.ID)
	case n.FleetImage != "":
		return append(slices.Clip(n.Images), "+"+n.FleetImage)
	}
	return n.Images
}

// setOnDisk reads the queue's column images.
func (n *Need) setOnDisk(column string) {
	images, snapshot, _ := strings.Cut(column, " @")
	images, n.FleetImage, _ = strings.Cut(images, " +")
	n.Images = strings.Fields(images)
	n.Snapshot.Store, n.Snapshot.ID, _ = strings.Cut(snapshot, "/")
}

// hasSnapshot says whether the worker has, or can pull, the snapshot that such a job starts from. It is true if the job has none.
func (p Profile) hasSnapshot(need Need) bool {
	return need.Snapshot.ID == "" || need.Snapshot.Store == p.SnapshotStore || need.Snapshot.Store == BucketStore
}

// WithSnapshot returns the workers that have the snapshot that such a job starts from, or all if it has none.
func (f Fleet) WithSnapshot(need Need) Fleet {
	if need.Snapshot.ID == "" {
		return f
	}
	return f.where(func(w Worker) bool { return w.hasSnapshot(need) })
}
