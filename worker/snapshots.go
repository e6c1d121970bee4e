package worker

import (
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
)

// snapshots joins the bytes of snapshots on this worker's disk to their rows in Postgres.
// The bytes are written before the row and removed after it, so a crash can leave only bytes, which sweep removes.
type snapshots struct {
	SnapshotConfig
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

// sweep removes the bytes that have no row. It also notices the first snapshot of another worker that shares the store.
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

// take writes a snapshot, and then completes its row and adds that. sweep removes what a failure leaves.
func (s *snapshots) take(ctx context.Context, tenant string, row *store.NewSnapshot, write runner.SnapshotWriter) error {
	var dir snapshotdir.Dir
	var quota store.SnapshotQuota
	err := s.retrier.do(ctx, func(ctx context.Context) (err error) {
		dir, err = s.dir(ctx)
		if err == nil {
			quota, err = s.store.SnapshotQuota(ctx, row.Tenant)
		}
		return err
	})
	if err != nil {
		return err
	}
	path, err := dir.Create(row.ID)
	if err != nil {
		return err
	}
	saved, err := write(path, quota.Check)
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
	row.Store, err = s.readStoreID(dir)
	if err != nil {
		return err
	}
	lingering := jobs.Job{Secrets: map[string]string{}}
	for i, value := range saved.Secrets {
		lingering.Secrets[strconv.Itoa(i)] = value
	}
	if err := s.keyring.Seal(tenant, &lingering); err != nil {
		return err
	}
	row.Image, row.Processes, row.Secrets = saved.Image.String(), saved.Processes, lingering.Secrets
	return s.retrier.do(ctx, func(ctx context.Context) error { return s.store.AddSnapshot(ctx, *row) })
}

// open returns the snapshot that a claimed job starts from.
func (s *snapshots) open(ctx context.Context, claim *store.Claim, id string) (origin runner.Origin, err error) {
	dir, err := s.dir(ctx)
	if err != nil {
		return origin, err
	}
	// The lock comes first, so that a snapshot whose row is then found cannot be swept away.
	path, lock, openErr := dir.Open(id)
	defer func() {
		if err != nil && openErr == nil {
			_ = lock.Close()
		}
	}()
	lingering, err := s.readSecrets(ctx, claim, id)
	if err != nil {
		return origin, err
	}
	var kept sandbox.Image
	err = openErr
	if err == nil {
		kept, err = s.Images.Kept(filepath.Join(path, snapshotImage))
	}
	switch {
	case errors.Is(err, imagestore.ErrNotFound):
		return origin, runner.Fault(jobs.StatusInfraError, fmt.Sprintf("The image of the snapshot %s is gone from its worker's disk.", id))
	case errors.Is(err, fs.ErrNotExist):
		return origin, runner.Fault(jobs.StatusInfraError, fmt.Sprintf("The snapshot %s is gone from its worker's disk.", id))
	}
	return runner.Origin{Dir: path, Lock: lock, Image: kept, Secrets: lingering}, err
}

// readSecrets returns the secrets that may linger in a snapshot, or a fault if the snapshot no longer exists.
func (s *snapshots) readSecrets(ctx context.Context, claim *store.Claim, id string) ([]string, error) {
	var row store.SnapshotOrigin
	err := s.retrier.do(ctx, func(ctx context.Context) (err error) {
		row, err = s.store.SnapshotOrigin(ctx, claim.TenantID, id)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, runner.Fault(jobs.StatusCancelled, fmt.Sprintf("The snapshot %s was deleted, or has expired.", id))
	}
	if err != nil {
		return nil, err
	}
	lingering := jobs.Job{Secrets: row.Secrets}
	if err := s.keyring.Open(claim.Tenant, &lingering); err != nil {
		return nil, fmt.Errorf("the secrets in the job's snapshot cannot be masked: %w", err)
	}
	return slices.Collect(maps.Values(lingering.Secrets)), nil
}
