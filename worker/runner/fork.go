package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// A fork is a sandbox that starts from a snapshot. A job from a snapshot gets
// one for its compiler and one for each run of its program, but none for its checker.

// Origin is the snapshot that a job starts from.
type Origin struct {
	// Dir has what a SnapshotWriter wrote. It stays until Lock is closed.
	Dir  string
	Lock io.Closer
	// Image and Secrets are those of the SavedSnapshot. The image stays until ReleaseImage, if that is set, is called.
	Image        sandbox.Image
	ReleaseImage func()
	Secrets      []string
}

const processesLostNote = "The snapshot's files were restored without its processes, which only the same backend and build of kiln can restore."

// openOrigin opens the job's snapshot, adds its files to the attempt's changes, and returns its image.
func (a *attempt) openOrigin(ctx context.Context) (sandbox.Image, error) {
	resume := a.clock.pause()
	defer resume()
	if a.task.Origin == nil {
		return sandbox.Image{}, errors.New("this runner has no snapshots")
	}
	origin, err := a.task.Origin(ctx)
	if err != nil {
		a.judged = false // The job has had no chance to be right.
		return sandbox.Image{}, err
	}
	a.origin, a.releaseImage = &openedOrigin{Origin: origin}, origin.ReleaseImage
	if setup := filepath.Join(origin.Dir, snapshotSetup); exists(setup) {
		a.mounted = []string{setup}
	}
	a.origin.files, err = os.Open(filepath.Join(origin.Dir, snapshotFiles))
	if err != nil {
		return sandbox.Image{}, err
	}
	files := a.origin.files
	a.changes = append(a.changes, func() io.Reader { return io.NewSectionReader(files, 0, math.MaxInt64) })

	lingering := jobs.Job{Secrets: map[string]string{}}
	for i, value := range origin.Secrets {
		lingering.Secrets[strconv.Itoa(i)] = value
	}
	a.secrets = a.secrets.with(&lingering)
	return origin.Image, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type openedOrigin struct {
	Origin
	files *os.File
}

// closeOrigin lets the snapshot's bytes be removed. It can be repeated.
func (a *attempt) closeOrigin() {
	if a.origin != nil {
		_ = a.origin.files.Close() // It was only read.
		_ = a.origin.Lock.Close()
		a.origin = nil
	}
}

// forks says whether the stage's sandboxes start from a snapshot.
func (s *stage) forks() bool { return s.origin != nil && len(s.changes) > 0 }

// keepGitIndexValid has git ignore inode numbers and ctimes, which a fork's files may not have kept.
// Otherwise git would take every file for changed, and `git apply --index` would refuse every patch.
func (s *stage) keepGitIndexValid(job *jobs.Job) {
	if job.Snapshot != "" {
		const name, settings = "GIT_CONFIG_PARAMETERS", "'core.checkstat=minimal' 'core.trustctime=false' "
		s.env[name] = strings.TrimSpace(settings + s.env[name])
	}
}

// takeFork mounts the snapshot's layer if it can, or else restores its checkpoint.
// Otherwise it returns a new sandbox, for applyChanges to fill.
func (s *stage) takeFork(ctx context.Context) (box *sandbox.Sandbox, pooled bool, err error) {
	// A compiler asks for more than the job's limits, but a checkpoint fixes them.
	limits := s.job.Limits
	s.spec.MemoryBytes, s.spec.DiskBytes, s.spec.Pids = limits.MemoryMB.Bytes(), limits.DiskMB.Bytes(), int(limits.Pids)

	if layer := s.usableLayer(); layer != "" {
		spec := s.spec
		spec.Layers = append(slices.Clip(spec.Layers), layer)
		return s.pool.Take(ctx, spec)
	}
	box, err = s.restoreCheckpoint(ctx)
	if errors.Is(err, sandbox.ErrIncompatibleCheckpoint) {
		s.note = processesLostNote
	} else if box != nil || err != nil {
		return box, false, err
	}
	return s.pool.Take(ctx, s.spec)
}

// usableLayer returns the path of the snapshot's layer, or "". A held sandbox mounts none: it may
// outlive the snapshot, and its own snapshots must have all its files.
func (s *stage) usableLayer() string {
	layer := filepath.Join(s.origin.Dir, snapshotLayer)
	if !exists(layer) || !s.mountsLayers() || s.job.Held() {
		return ""
	}
	return layer
}

// restoreCheckpoint returns no sandbox and no error if the snapshot has only files.
func (s *stage) restoreCheckpoint(ctx context.Context) (*sandbox.Sandbox, error) {
	text, err := os.ReadFile(filepath.Join(s.origin.Dir, snapshotWorkload))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	workload, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, fmt.Errorf("read the snapshot's workload: %w", err)
	}
	spec := s.spec
	spec.LongLived, spec.Workload, spec.Checkpoint = true, sandbox.Workload(workload), filepath.Join(s.origin.Dir, snapshotCheckpoint)
	box, _, err := s.pool.Take(ctx, spec)
	if err != nil {
		return nil, err
	}
	if s.job.Held() {
		s.spec.Workload = spec.Workload // A pause must restore it with the same one.
		return box, nil                 // Its session opens the live tunnel.
	}
	// The tunnel gives the snapshot's processes the job's network, and holds a long-lived sandbox to its memory limit.
	var proxy sandbox.Proxy
	if s.proxy != nil {
		proxy = s.proxy.Serve
	}
	if _, err := box.OpenLive(ctx, proxy); err != nil {
		s.pool.Discard(box)
		return nil, err
	}
	return box, nil
}
