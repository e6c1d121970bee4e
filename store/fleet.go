package store

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"example.com/kiln/jobs"
)

// Resources is what a job takes while it runs, or what a worker has.
type Resources struct {
	CPUs        float64 `json:"cpus"`
	MemoryBytes int64   `json:"memory_bytes"`
	GPUs        int     `json:"gpus,omitzero"`
	// DiskBytes is the host's disk. A job takes some only if it may write its whole image.
	DiskBytes int64 `json:"disk_bytes,omitzero"`
}

// Need is what a job requires of a worker.
type Need struct {
	Isolation jobs.Isolation
	// Images are the worker's own. FleetImage is the id of an Image, or empty.
	Images     []string
	FleetImage string
	Snapshot   SnapshotRef
	Resources
	// Alone says that the job must have a worker to itself, because of its failed attempts.
	Alone bool
	// AwaitedSetup names a cached set-up that must not be running on the worker, or is empty.
	AwaitedSetup string
}

// Profile is what a worker can serve, and what it is busy with. The worker's heartbeat registers it.
type Profile struct {
	Backend jobs.Isolation `json:"backend"`
	Slots   int            `json:"slots"`
	Resources
	// Images are the images that the worker has or can build. Ready are those of them that it has checked. Both are sorted.
	Images []string `json:"images"`
	Ready  []string `json:"ready"`
	// Broken holds the images that it failed to build or check, with the reason. They are not in Images.
	Broken map[string]string `json:"broken,omitzero"`
	// Hopeless names the images that it has failed to prepare too many times in a row.
	Hopeless []string `json:"hopeless,omitzero"`
	// SnapshotStore identifies the directory that has its snapshots. It is empty until that has had one.
	SnapshotStore string `json:"snapshot_store,omitzero"`
	Pulls
	// Draining says that it takes no more jobs.
	Draining bool `json:"draining,omitzero"`
	// Held is what its open held sandboxes keep between their steps.
	Held Capacity `json:"held,omitzero"`
	// Reservation is nil unless the worker has reserved capacity for a job.
	Reservation *Reservation `json:"reservation,omitzero"`
	// Setups names the cached set-ups that it is running, sorted.
	Setups []string `json:"setups,omitzero"`
	// RelayKey lets API nodes reach its held sandboxes. It is a secret, and no route shows it.
	RelayKey []byte `json:"relay_key,omitzero"`
}

// Route names the queue of the workers that can serve the same jobs as this one.
func (p Profile) Route() string {
	p = p.Offered()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %v %q%s%s", p.Slots, p.Resources, p.Ready, p.SnapshotStore, p.Puller))
	if p.Backfilling() {
		return fmt.Sprintf("%s-%x-backfill", p.Backend, sum[:6])
	}
	return fmt.Sprintf("%s-%x", p.Backend, sum[:6])
}

// CanRun says whether the worker could start such a job now, if it were idle.
func (p Profile) CanRun(need Need) bool { return p.HasPulled(need.Pull()) && p.CanRunOncePulled(need) }

// CanRunOncePulled is like CanRun, whether or not the worker has pulled what the job needs.
func (p Profile) CanRunOncePulled(need Need) bool {
	return p.fits(need) && lacking(p.Ready, need.Images) == ""
}

// CouldRun is like CanRun, but also counts images that the worker has yet to prepare.
func (p Profile) CouldRun(need Need) bool {
	return p.fits(need) && lacking(p.Images, need.Images) == ""
}

// missing returns one of the images that the worker lists neither as available nor as broken, or "".
func (p Profile) missing(images []string) string {
	for _, image := range images {
		if _, broken := p.Broken[image]; !broken && !slices.Contains(p.Images, image) {
			return image
		}
	}
	return ""
}

// suits is like CouldRun, but also counts images that are broken on the worker.
func (p Profile) suits(need Need) bool { return p.fits(need) && p.missing(need.Images) == "" }

func (p Profile) fits(need Need) bool {
	return p.hasSnapshot(need) && p.Backend.Meets(need.Isolation) && need.CPUs <= p.CPUs && need.MemoryBytes <= p.MemoryBytes && need.GPUs <= p.GPUs &&
		need.DiskBytes <= p.DiskBytes
}

// lacking returns one of wanted that is not in sorted, or "".
func lacking(sorted, wanted []string) string {
	for _, image := range wanted {
		if _, found := slices.BinarySearch(sorted, image); !found {
			return image
		}
	}
	return ""
}

// Worker is a registered worker.
type Worker struct {
	ID string `json:"id"`
	Profile
	StartedAt time.Time `json:"started_at"`
	// Alive is false for a worker whose lease has run out. It stays listed for a minute.
	Alive bool `json:"alive"`
}

// Fleet is a set of workers.
type Fleet []Worker

// Active returns the workers that take jobs.
func (f Fleet) Active() Fleet {
	return f.where(func(w Worker) bool { return w.Alive && !w.Draining })
}

func (f Fleet) where(keep func(Worker) bool) Fleet {
	return slices.DeleteFunc(slices.Clone(f), func(w Worker) bool { return !keep(w) })
}

// MayHave says whether an image of that name is some worker's own. With no workers, nobody can tell, so it may be.
func (f Fleet) MayHave(image string) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(w Worker) bool { return w.missing([]string{image}) == "" })
}

// Obstacle says why none of the workers could ever run such a job. It is nil if one could, or if there are none.
// A broken image is no obstacle: the fault is not the job's, and may pass.
func (f Fleet) Obstacle(need Need) *jobs.FieldError {
	f = f.WithSnapshot(need)
	if len(f) == 0 || slices.ContainsFunc(f, func(w Worker) bool { return w.suits(need) }) {
		return nil
	}
	obstacle := func(field, format string, args ...any) *jobs.FieldError {
		return &jobs.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
	}
	f = f.where(func(w Worker) bool { return w.Backend.Meets(need.Isolation) })
	if len(f) == 0 {
		return obstacle("isolation", "no worker has isolation as strong as %s; start one with --backend %[1]s", need.Isolation)
	}
	able := f.where(func(w Worker) bool { return w.missing(need.Images) == "" })
	if len(able) == 0 {
		image := f[0].missing(need.Images)
		return obstacle("image", "no worker with isolation %s or stronger has the image %q; add it with `kiln image add`", need.Isolation, image)
	}
	able = able.where(func(w Worker) bool { return w.GPUs >= need.GPUs })
	if len(able) == 0 {
		return obstacle("gpus", "no worker that could run the job has %d GPUs", need.GPUs)
	}
	var most Resources
	for _, w := range able {
		most.DiskBytes = max(most.DiskBytes, w.DiskBytes)
	}
	able = able.where(func(w Worker) bool { return w.DiskBytes >= need.DiskBytes })
	if len(able) == 0 {
		return obstacle("limits.disk_mb", "the job needs %d MB of disk, and the maximum on a worker that could run it is %d", need.DiskBytes>>20, most.DiskBytes>>20)
	}
	for _, w := range able {
		most.CPUs = max(most.CPUs, w.CPUs)
		if w.CPUs >= need.CPUs {
			most.MemoryBytes = max(most.MemoryBytes, w.MemoryBytes)
		}
	}
	if most.CPUs < need.CPUs {
		return obstacle("limits.cpus", "the job needs %g CPUs, and the maximum on a worker that could run it is %g", need.CPUs, most.CPUs)
	}
	return obstacle("limits.memory_mb", "the job needs %d MB, and the maximum on a worker that could run it is %d", need.MemoryBytes>>20, most.MemoryBytes>>20)
}

// breakage describes a broken image that keeps a suitable worker from running such a job, or returns "".
func (f Fleet) breakage(need Need) string {
	for _, w := range f {
		for _, image := range need.Images {
			if reason, broken := w.Broken[image]; broken && w.suits(need) {
				return fmt.Sprintf("the image %q does not work on worker %s: %s", image, w.ID, reason)
			}
		}
	}
	return ""
}

// Hopeless returns the reason why such a job should wait no longer, or "". There is one when every
// suitable worker lists one of the job's images as hopeless, and it is broken on one of them now.
func (f Fleet) Hopeless(need Need) string {
	hopeful := func(w Worker) bool {
		return w.suits(need) && !slices.ContainsFunc(need.Images, func(image string) bool { return slices.Contains(w.Hopeless, image) })
	}
	if slices.ContainsFunc(f, hopeful) {
		return ""
	}
	return f.breakage(need)
}
