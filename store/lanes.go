package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Lane is a set of queued jobs that share a tenant, a batch, a priority and a need. They are released in order.
type Lane struct {
	ID     string
	Tenant int32
	// Batch is empty for a tenant's single jobs.
	Batch string
	// Priority is higher for the jobs that go first.
	Priority int
	Need     Need
	// Head is the id of its first job.
	Head string
}

const laneColumns = "lane, tenant_id, batch_id, priority, isolation, images, cpus, memory_bytes, gpus, disk_bytes, failures, awaited_setup, job_id"

func (l *Lane) scan(row pgx.CollectableRow, more ...any) error {
	var batch pgtype.UUID
	var images string
	var failures int
	fields := []any{
		&l.ID, &l.Tenant, &batch, &l.Priority, &l.Need.Isolation, &images,
		&l.Need.CPUs, &l.Need.MemoryBytes, &l.Need.GPUs, &l.Need.DiskBytes, &failures, &l.Need.AwaitedSetup, &l.Head,
	}
	err := row.Scan(append(fields, more...)...)
	l.Batch = batch.String()
	l.Need.setOnDisk(images)
	l.Need.Alone = failures >= aloneAfter
	return err
}

func scanLane(row pgx.CollectableRow) (lane Lane, err error) {
	err = lane.scan(row)
	return lane, err
}

// laneID builds a lane's id so that related lanes are neighbours in the index, and a reader can skip a whole group.
//
//	bytes 0-3   a hash of the lane's class: its tenant, priority, isolation, images, snapshot and GPUs
//	bytes 4-8   the time in its batch's id, so single jobs come first, and then batches by age
//	bytes 9-15  a hash of the class, the batch, the CPUs, the memory and the disk
func laneID(tenant int32, batch pgtype.UUID, priority int16, need Need) pgtype.UUID {
	class := sha256.Sum256(fmt.Appendf(nil, "%d %d %s %q %d", tenant, priority, need.Isolation, need.onDisk(), need.GPUs))
	whole := sha256.Sum256(fmt.Appendf(class[:], "%s %g %d %d", batch.Bytes[:], need.CPUs, need.MemoryBytes, need.DiskBytes))
	return pgtype.UUID{Bytes: [16]byte(slices.Concat(class[:4], batch.Bytes[1:6], whole[:7])), Valid: true}
}

// sideLane returns the lane for those of a lane's jobs that have one more need, so that they do not block the rest.
// The new lane has the same class and batch.
func sideLane(lane pgtype.UUID, need string) pgtype.UUID {
	sum := sha256.Sum256(append(lane.Bytes[:], need...))
	copy(lane.Bytes[9:], sum[:])
	return lane
}

func (l *Lane) class() string { return l.ID[:8] }

// Backlog reads at most this many lanes of one class, and of one batch in it.
const (
	lanesPerClass = 256
	lanesPerBatch = 32
)

// Backlog is what waits to be released.
type Backlog struct {
	Lanes []Lane
	// MaxRunning holds the caps of the tenants that have one.
	MaxRunning map[int32]int
	// Crowded holds the tenants that may have more lanes than were read.
	Crowded map[int32]bool
}

// Backlog finds the lanes that have jobs. It costs one look-up for each lane, however long the lane is.
// If a class has too many lanes to read, the result still has some for each worker that can serve any of them.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	backlog := Backlog{MaxRunning: map[int32]int{}, Crowded: map[int32]bool{}}
	crowded := map[string]bool{}
	var err error
	backlog.Lanes, err = collect(ctx, s.pool, func(row pgx.CollectableRow) (lane Lane, err error) {
		var maxRunning int
		var last bool
		if err := lane.scan(row, &maxRunning, &last); err != nil {
			return lane, err
		}
		if maxRunning > 0 {
			backlog.MaxRunning[lane.Tenant] = maxRunning
		}
		if last {
			backlog.Crowded[lane.Tenant] = true
			crowded[lane.class()] = true
		}
		return lane, nil
	}, allHeadsSQL)
	if err != nil || len(crowded) == 0 {
		return backlog, err
	}
	hidden, err := s.hiddenLanes(ctx, slices.DeleteFunc(slices.Clone(backlog.Lanes), func(lane Lane) bool { return !crowded[lane.class()] }))
	backlog.Lanes = append(backlog.Lanes, hidden...)
	return backlog, err
}

// hiddenLanes finds small lanes that a crowd of larger ones in their class has hidden. It reads
// the class again for each size of worker that some of the seen lanes are too large for.
func (s *Store) hiddenLanes(ctx context.Context, seen []Lane) (hidden []Lane, err error) {
	fleet, err := s.RecentWorkers(ctx)
	if err != nil {
		return nil, err
	}
	type search struct {
		class string
		size  Resources
	}
	searches, known := map[search]bool{}, map[string]bool{}
	fleet = fleet.Active()
	for _, lane := range seen {
		known[lane.ID] = true
		anySize := lane.Need
		anySize.CPUs, anySize.MemoryBytes, anySize.DiskBytes = 0, 0, 0
		for _, w := range fleet {
			if offered := w.Offered(); !offered.fits(lane.Need) && offered.suits(anySize) {
				searches[search{lane.class(), offered.Resources}] = true
			}
		}
	}
	for r := range searches {
		lanes, err := collect(ctx, s.pool, func(row pgx.CollectableRow) (lane Lane, err error) {
			err = lane.scan(row, nil, nil)
			return lane, err
		}, fittingHeadsSQL, toUUID(r.class+"-0000-0000-0000-000000000000"), toUUID(r.class+classEnd), r.size.CPUs, r.size.MemoryBytes, r.size.DiskBytes)
		if err != nil {
			return nil, err
		}
		for _, lane := range lanes {
			if !known[lane.ID] {
				known[lane.ID] = true
				hidden = append(hidden, lane)
			}
		}
	}
	return hidden, nil
}

// classEnd, appended to a class, gives the highest lane id in that class.
const classEnd = "-ffff-ffff-ffff-ffffffffffff"

var (
	allHeadsSQL     = headsSQL("true", "true")
	fittingHeadsSQL = headsSQL("lane >= $1", "lane <= $2 and cpus <= $3 and memory_bytes <= $4 and disk_bytes <= $5")
)

// headsSQL returns a query for the first job of each lane. It skips the rest of a batch after lanesPerBatch lanes, and the
// rest of a class after lanesPerClass; its last column is true for the lane before such a skip. In the text of a
// lane's id, the first 8 characters identify the class, and the first 21 the batch.
func headsSQL(start, filter string) string {
	return fmt.Sprintf(`
		with recursive heads as (
			(select %[1]s, 1 as of_class, 1 as of_batch from queue where route is null and %[2]s and %[3]s order by lane, job_id limit 1)
			union all
			select next.*,
				case when left(next.lane::text, 8) = left(heads.lane::text, 8) then of_class + 1 else 1 end,
				case when left(next.lane::text, 21) = left(heads.lane::text, 21) then of_batch + 1 else 1 end
			from heads, lateral (
				select %[1]s from queue where route is null and %[3]s and lane > case
					when of_class = %[4]d then (left(heads.lane::text, 8) || '%[6]s')::uuid
					when of_batch = %[5]d then (left(heads.lane::text, 21) || 'ff-ffffffffffff')::uuid
					else heads.lane end
				order by lane, job_id limit 1) next
		)
		select %[1]s, (select max_running from tenants where id = tenant_id), of_class = %[4]d or of_batch = %[5]d from heads`,
		laneColumns, start, filter, lanesPerClass, lanesPerBatch, classEnd)
}
