package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	imagestore "example.com/kiln/sandbox/image"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/pull"
	"example.com/kiln/worker/runner"
	"example.com/kiln/worker/snapshotdir"
)

// SnapshotConfig says where a worker keeps snapshots.
type SnapshotConfig struct {
	// Dir gets a store for each database. If it is empty, the worker takes no snapshots.
	Dir    string
	Images *imagestore.Store
}

const (
	// snapshotTicks is the interval at which snapshots expire, and at which the bytes of deleted ones are removed.
	snapshotTicks = 3
	// snapshotImage is the file of a snapshot that keeps its image.
	snapshotImage = "image.json"
	// snapshotCopyLife is how long a worker keeps its copy of a snapshot in the bucket, after its last use.
	snapshotCopyLife = time.Hour
)

// snapshots joins the bytes of snapshots on this worker's disk to their rows in Postgres.
// The bytes are written before the row and removed after it, so a crash can leave only bytes, which sweep removes.
type snapshots struct {
	SnapshotConfig
	layers  *layercache.Cache
	pulls   *pull.Puller
	store   *store.Store
	keyring secrets.Keyring
	backend jobs.Isolation
	retrier retrier
	log     *slog.Logger
	// changed is called when describe would give another answer.
	changed func()

	// namespace and storeID are nil until they are known.
	namespace, storeID atomic.Pointer[string]
}

// describe names the worker's store in its profile.
func (s *snapshots) describe(profile *store.Profile) {
	if id := s.storeID.Load(); id != nil {
		profile.SnapshotStore = *id
	}
}

// dir returns the store of the worker's database.
func (s *snapshots) dir(ctx context.Context) (snapshotdir.Dir, error) {
	if s.Dir == "" {
		return "", errors.New("this worker has no directory for snapshots")
	}
	if s.namespace.Load() == nil {
		name, err := s.store.SnapshotNamespace(ctx)
		if err != nil {
			return "", err
		}
		s.namespace.Store(&name)
	}
	path, err := filepath.Abs(filepath.Join(s.Dir, *s.namespace.Load()))
	return snapshotdir.Dir(path), err
}

// readStoreID returns the store's id, or "" if it has none yet. It has the heartbeat announce a new one.
func (s *snapshots) readStoreID(dir snapshotdir.Dir) (string, error) {
	id, err := dir.ID()
	if known := s.storeID.Load(); id != "" && (known == nil || *known != id) {
		s.storeID.Store(&id)
		s.changed()
	}
	return id, err
}

// run sweeps at every interval until ctx ends.
func (s *snapshots) run(ctx context.Context, interval time.Duration) {
	if s.Dir == "" {
		return
	}
	monitor := outage.NewMonitor(s.log, "the snapshot directory")
	for ctx.Err() == nil {
		monitor.Note(ctx, s.retrier.do(ctx, s.sweep))
		sleep.For(ctx, interval)
	}
}

// sweep removes the bytes that have no row, and idle copies of what is in the bucket. It also notices the first snapshot of another worker that shares the store.
func (s *snapshots) sweep(ctx context.Context) error {
	dir, err := s.dir(ctx)
	if err != nil {
		return err
	}
	if _, err := s.readStoreID(dir); err != nil {
		return err
	}
	present, err := dir.List()
	if err != nil || len(present) == 0 {
		return err
	}
	dead, err := s.store.DeadSnapshots(ctx, present)
	if idle := slices.DeleteFunc(present, func(id string) bool { return dir.IdleFor(id) < snapshotCopyLife }); err == nil && len(idle) > 0 {
		idle, err = s.store.SnapshotsInBucket(ctx, idle)
		dead = append(dead, idle...)
	}
	for _, id := range dead {
		err = errors.Join(err, dir.Remove(id))
	}
	return err
}

// taskOf returns the task of a step that takes a snapshot, and nil for any other step.
func (s *snapshots) taskOf(claim *store.Claim, step store.Step) (*runner.SnapshotTask, error) {
	spec, err := step.Snapshot()
	if spec == nil {
		return nil, err
	}
	return &runner.SnapshotTask{ID: step.ID, Processes: *spec.Request.Processes, Store: func(ctx context.Context, write runner.SnapshotWriter) (int64, error) {
		row := store.NewSnapshot{SnapshotRef: store.SnapshotRef{ID: step.ID}, Step: *spec, Tenant: claim.TenantID, Backend: string(s.backend)}
		err := s.take(ctx, claim.Tenant, &row, write)
		if full, ok := errors.AsType[*store.SnapshotQuotaError](err); ok {
			err = runner.Fault(jobs.StatusSetupError, "The snapshot was not kept: "+full.Error()+".")
		}
		return row.Bytes, err
	}}, nil
}

// take writes a snapshot, and then adds its row. If the bucket cannot take it, it stays on this worker alone.
func (s *snapshots) take(ctx context.Context, tenant string, row *store.NewSnapshot, write runner.SnapshotWriter) error {
	var quota store.SnapshotQuota
	err := s.retrier.do(ctx, func(ctx context.Context) (err error) {
		quota, err = s.store.SnapshotQuota(ctx, row.Tenant)
		return err
	})
	if err != nil {
		return err
	}
	return s.save(ctx, tenant, row, write, quota.Check, func(uploadErr error) error {
		if uploadErr != nil && !errors.Is(uploadErr, store.ErrNoBucket) {
			s.log.Warn("a snapshot stays on this worker alone", "snapshot", row.ID, "error", uploadErr)
		}
		if err := s.retrier.do(ctx, func(ctx context.Context) error { return s.store.AddSnapshot(ctx, *row) }); err != nil || uploadErr != nil {
			return err
		}
		s.pulls.Want(store.SnapshotPull(row.ID)) // That finds it here, so its jobs come here first.
		return nil
	})
}

// save writes a snapshot, tries to upload it, completes its row, and calls commit to store that. sweep removes what a failure leaves.
func (s *snapshots) save(
	ctx context.Context, tenant string, row *store.NewSnapshot, write runner.SnapshotWriter, checkSize func(int64) error, commit func(uploadErr error) error,
) error {
	var dir snapshotdir.Dir
	err := s.retrier.do(ctx, func(ctx context.Context) (err error) {
		dir, err = s.dir(ctx)
		return err
	})
	if err != nil {
		return err
	}
	path, lock, err := dir.Create(row.ID)
	if err != nil {
		return err
	}
	defer lock.Close()
	saved, err := write(path, checkSize)
	if err != nil {
		return err
	}
	if err := s.Images.Keep(ctx, saved.Image, filepath.Join(path, snapshotImage)); err != nil {
		return err
	}
	row.Bytes, err = dir.Sync(row.ID)
	if err != nil {
		return err
	}
	if err := checkSize(row.Bytes); err != nil {
		return err
	}
	row.Store, err = s.readStoreID(dir)
	if err != nil {
		return err
	}
	lingering := map[string]string{}
	for i, value := range saved.Secrets {
		lingering[strconv.Itoa(i)] = value
	}
	row.Secrets, err = s.keyring.SealAll(tenant, lingering)
	if err != nil {
		return err
	}
	row.Image, row.Processes = saved.Image.String(), saved.Processes
	row.Manifest, err = s.upload(ctx, path, saved.Image)
	if err == nil {
		row.Store = store.BucketStore
	}
	return commit(err)
}

// open returns the snapshot that a claimed job starts from.
func (s *snapshots) open(ctx context.Context, claim *store.Claim, submitted time.Time, root bool) (origin runner.Origin, err error) {
	id := claim.Need.Snapshot.ID
	if claim.Need.Snapshot.Store != store.BucketStore {
		origin, err = s.openCopy(ctx, claim, root)
		switch {
		case errors.Is(err, imagestore.ErrNotFound):
			err = runner.Fault(jobs.StatusInfraError, fmt.Sprintf("The image of the snapshot %s is gone from its worker's disk.", id))
		case errors.Is(err, fs.ErrNotExist):
			err = runner.Fault(jobs.StatusInfraError, fmt.Sprintf("The snapshot %s is gone from its worker's disk.", id))
		}
		return origin, err
	}
	err = s.pulls.Use(claim.Need.Pull(), submitted, func(pulled pull.Result) error {
		origin, err = s.openCopy(ctx, claim, root)
		if err == nil && !pulled.Present() {
			origin.ReleaseImage()
			_ = origin.Lock.Close()
			return pull.ErrNotPulled
		}
		if errors.Is(err, imagestore.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return pull.ErrNotPulled
		}
		return err
	})
	return origin, asFault(err, "The snapshot "+id)
}

// openCopy opens the job's snapshot on this worker's disk.
func (s *snapshots) openCopy(ctx context.Context, claim *store.Claim, root bool) (origin runner.Origin, err error) {
	dir, err := s.dir(ctx)
	if err != nil {
		return origin, err
	}
	// The lock comes first, so that a snapshot whose row is then found cannot be swept away.
	path, lock, openErr := dir.Open(claim.Need.Snapshot.ID)
	defer func() {
		if err != nil && openErr == nil {
			_ = lock.Close()
		}
	}()
	lingering, err := s.readSecrets(ctx, claim)
	if err := cmp.Or(err, openErr); err != nil {
		return origin, err
	}
	origin = runner.Origin{Dir: path, Lock: lock, Secrets: lingering}
	origin.Image, origin.ReleaseImage, err = s.openImage(ctx, filepath.Join(path, snapshotImage), root)
	return origin, err
}

// openImage returns a snapshot's image, as a sandbox with or without root sees it.
func (s *snapshots) openImage(ctx context.Context, record string, root bool) (image sandbox.Image, release func(), err error) {
	kept, err := s.Images.Kept(record)
	switch {
	case err != nil:
		return sandbox.Image{}, nil, err
	case len(kept.LayerDigests) > 0:
		image, release, err = s.layers.Mount(ctx, kept.LayerDigests, layercache.ViewFor(root))
		image.Name, image.Digest, image.Env = kept.Name, kept.Digest, kept.Env
		return image, release, err
	case root:
		kept, err = s.Images.WithOwners(ctx, kept)
	}
	return kept, func() {}, err
}

// readSecrets returns the secrets that may linger in a job's snapshot, or a fault if the snapshot no longer exists.
func (s *snapshots) readSecrets(ctx context.Context, claim *store.Claim) ([]string, error) {
	var row store.SnapshotOrigin
	err := s.retrier.do(ctx, func(ctx context.Context) (err error) {
		row, err = s.store.RoutedSnapshot(ctx, claim.Need.Snapshot.ID)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, runner.Fault(jobs.StatusCancelled, fmt.Sprintf("The snapshot %s was deleted, or has expired.", claim.Need.Snapshot.ID))
	}
	if err != nil {
		return nil, err
	}
	lingering, err := s.keyring.OpenAll(claim.Tenant, row.Secrets)
	if err != nil {
		return nil, fmt.Errorf("the secrets in the job's snapshot cannot be masked: %w", err)
	}
	return slices.Collect(maps.Values(lingering)), nil
}
