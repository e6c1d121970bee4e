package admit

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"fmt"
	"net/http"

	"example.com/kiln/internal/spool"
	"example.com/kiln/jobs"
)

const (
	// These bound the disk that requests take while they are admitted: those of one tenant, and those
	// of all. The largest batch takes about 1.3 GiB, for its body and its prepared jobs.
	maxTenantSpoolBytes, maxSpoolBytes = 4 << 30, 8 << 30

	// unknownTenant is charged for a Redis payload, whose tenant is named inside it.
	unknownTenant = 0
)

var spoolQuota = spool.NewQuota(maxTenantSpoolBytes, maxSpoolBytes)

// requestSpool holds a request's body, or its prepared jobs, outside memory. It must be closed.
type requestSpool struct {
	spool.Spool
	tenant int32
	// charged is how much of the quota the spool has taken.
	charged int64
}

// Write fails once the quota is used up, unless the spool is small enough to need no disk.
// It does not wait, since requests that each have a part of the quota would wait for each other.
func (s *requestSpool) Write(data []byte) (int, error) {
	if size := s.Size() + int64(len(data)); size > spool.MemoryBytes {
		if err := spoolQuota.Check(s.tenant); err != nil {
			return 0, err
		}
		spoolQuota.Add(s.tenant, size-s.charged)
		s.charged = size
	}
	return s.Spool.Write(data)
}

// Close drops the bytes, and gives back their quota.
func (s *requestSpool) Close() {
	s.Spool.Close()
	spoolQuota.Add(s.tenant, -s.charged)
	s.charged = 0
}

func isOverQuota(err error) bool {
	return errors.Is(err, spool.ErrTenantQuota) || errors.Is(err, spool.ErrTotalQuota)
}

// quotaProblem returns the refusal for an error of which isOverQuota is true.
func quotaProblem(err error) *jobs.Problem {
	status, whose, limit := http.StatusServiceUnavailable, "all", int64(maxSpoolBytes)
	if errors.Is(err, spool.ErrTenantQuota) {
		status, whose, limit = http.StatusTooManyRequests, "this tenant's", maxTenantSpoolBytes
	}
	refusal := problem(status, "", fmt.Sprintf("%s large requests in progress take the maximum of %d GiB of disk; try again", whose, limit>>30))
	refusal.RetryAfterSeconds = retryAfterSeconds
	return refusal
}

// reader returns a buffered reader of all that has been written so far.
func (s *requestSpool) reader() *bufio.Reader {
	return bufio.NewReaderSize(s.Reader(), int(min(s.Size(), 64<<10)))
}

// writeRecords writes each record after its length, for readRecords to read back.
func writeRecords(w io.Writer, records ...[]byte) error {
	for _, record := range records {
		if _, err := w.Write(binary.AppendUvarint(nil, uint64(len(record)))); err != nil {
			return err
		}
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// readRecords reads one record into each target. It leaves the target of an empty record as it is.
func readRecords(reader *bufio.Reader, targets ...*[]byte) error {
	for _, target := range targets {
		size, err := binary.ReadUvarint(reader)
		if err == nil && size > 0 {
			*target = make([]byte, size)
			_, err = io.ReadFull(reader, *target)
		}
		if err != nil {
			return unreadableSpool(err)
		}
	}
	return nil
}

// unreadableSpool does not wrap err, so that an early end of file is not taken for a fault in the caller's JSON.
func unreadableSpool(err error) error { return errors.New("read the spooled request: " + err.Error()) }
