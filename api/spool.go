package api

import (
	"context"
	"io"
	"net/http"

	"github.com/klauspost/compress/s2"

	"errors"

	"example.com/kiln/internal/budget"
	"example.com/kiln/internal/spool"
)

const (
	// readBudgetBytes is how many stored bytes all requests together may hold in memory.
	readBudgetBytes = 128 << 20
	// These bound the spooled answers that clients have yet to take: those of one tenant, and those of all.
	maxTenantSpoolBytes, maxSpoolBytes = 1 << 30, 4 << 30

	spoolBlockBytes = 64 << 10
)

// checkSpoolQuota returns a problem if the tenant may not begin another spool.
func checkSpoolQuota(quota *spool.Quota, tenant int32) error {
	err := quota.Check(tenant)
	if err == nil {
		return nil
	}
	status, whose, limit := http.StatusServiceUnavailable, "all", int64(maxSpoolBytes)
	if errors.Is(err, spool.ErrTenantQuota) {
		status, whose, limit = http.StatusTooManyRequests, "this tenant's", maxTenantSpoolBytes
	}
	refusal := problem(status, "large answers that %s clients have yet to take hold the maximum of %d GiB; try again", whose, limit>>30)
	refusal.RetryAfterSeconds = 5
	return refusal
}

// spoolingWriter keeps a slow client from tying up the read budget. While the request has a reservation, its
// answer goes to a compressed spool. drain releases the reservation and then sends the spool.
type spoolingWriter struct {
	http.ResponseWriter
	account *budget.Account
	quota   *spool.Quota

	// status is sent only with the spool, so that a problem can still replace it.
	status int
	// begun says that some of the answer has gone to the client.
	begun bool

	tenant int32
	// compressor writes to spooled. It is nil while nothing is spooled.
	compressor *s2.Writer
	spooled    spool.Spool
	// failure is why the spool is incomplete. The handler is not told, since huma would panic.
	failure error
}

func (w *spoolingWriter) spooling() bool {
	_, reserved := w.account.Reserved()
	return reserved || w.status != 0 || w.compressor != nil || w.failure != nil
}

func (w *spoolingWriter) WriteHeader(status int) {
	if w.spooling() {
		w.status = status
		return
	}
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *spoolingWriter) Write(data []byte) (int, error) {
	if !w.spooling() {
		w.begun = true
		return w.ResponseWriter.Write(data)
	}
	if w.failure == nil && w.compressor == nil {
		w.failure = w.openSpool()
	}
	if w.failure == nil {
		_, w.failure = w.compressor.Write(data)
	}
	return len(data), nil
}

func (w *spoolingWriter) FlushError() error {
	if w.spooling() {
		return w.failure
	}
	w.begun = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *spoolingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *spoolingWriter) openSpool() error {
	w.tenant, _ = w.account.Reserved()
	if err := checkSpoolQuota(w.quota, w.tenant); err != nil {
		return err
	}
	w.compressor = s2.NewWriter(&w.spooled, s2.WriterConcurrency(1), s2.WriterBlockSize(spoolBlockBytes))
	return nil
}

// finishSpool completes the spool, and moves all of it to disk.
func (w *spoolingWriter) finishSpool() error {
	if err := w.compressor.Close(); err != nil {
		return err
	}
	return w.spooled.Flush()
}

func (w *spoolingWriter) closeSpool() {
	w.spooled.Close()
	w.spooled, w.compressor = spool.Spool{}, nil
}

// drain releases the request's budget, and then sends what was spooled at the client's pace.
func (w *spoolingWriter) drain(ctx context.Context) error {
	defer w.closeSpool()
	budget.Release(ctx)
	if w.failure == nil && w.compressor != nil {
		w.failure = w.finishSpool()
	}
	if w.failure != nil {
		return w.failure
	}
	if w.status != 0 {
		w.ResponseWriter.WriteHeader(w.status)
		w.begun, w.status = true, 0
	}
	if w.compressor == nil {
		return nil
	}
	w.begun = true
	size := w.spooled.Size()
	w.quota.Add(w.tenant, size)
	defer w.quota.Add(w.tenant, -size)
	_, err := io.Copy(w.ResponseWriter, s2.NewReader(w.spooled.Reader(), s2.ReaderMaxBlockSize(spoolBlockBytes)))
	return err
}

// withinBudget runs a handler with an account of the read budget.
func (s *Server) withinBudget(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	ctx, account := s.budget.Open(r.Context())
	defer account.Close()
	spooling := &spoolingWriter{ResponseWriter: w, account: account, quota: s.spoolQuota}
	defer spooling.closeSpool()
	r = r.WithContext(ctx)
	handler.ServeHTTP(spooling, r)

	err := spooling.drain(ctx)
	if err == nil {
		return
	}
	if spooling.begun {
		panic(http.ErrAbortHandler)
	}
	w.Header().Del("Content-Length")
	w.Header().Del("Content-Disposition")
	writeProblem(w, s.explain(r, err))
}
