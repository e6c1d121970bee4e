package admit

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"

	"example.com/kiln/internal/spool"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestTheDiskOfRequestsIsBoundedForEachTenantAndForAll(t *testing.T) {
	const mib = 1 << 20
	original := spoolQuota
	spoolQuota = spool.NewQuota(4*mib, 8*mib)
	defer func() { spoolQuota = original }()

	// stalled stands for a request whose client has stopped sending.
	stalled := func(tenant int32) *requestSpool {
		s := &requestSpool{tenant: tenant}
		if _, err := s.Write(make([]byte, 4*mib)); err != nil {
			t.Fatal(err)
		}
		return s
	}
	statusOf := func(err error) int {
		if problem, ok := errors.AsType[*jobs.Problem](err); ok && problem.RetryAfterSeconds > 0 {
			return problem.Status
		}
		if err != nil {
			t.Fatal(err)
		}
		return http.StatusOK
	}
	expect := func(tenant int32, size, want int) {
		t.Helper()
		_, release, err := ReadBody(t.Context(), tenant, bytes.NewReader(make([]byte, size)), jobs.MaxJobBytes)
		release()
		if got := statusOf(err); got != want {
			t.Errorf("%d bytes of tenant %d: got %d, want %d", size, tenant, got, want)
		}
	}

	first := stalled(1)
	expect(1, 2*mib, http.StatusTooManyRequests)
	expect(1, mib, http.StatusOK)
	expect(2, 2*mib, http.StatusOK)
	gate, large := &Gate{}, `{"jobs":[{"code":"`+strings.Repeat("x", 2*mib)
	_, blobErr := gate.Blob(t.Context(), 1, strings.NewReader(large))
	_, batchErr := gate.Batch(t.Context(), store.Caller{Tenant: store.Tenant{ID: 1}}, "", strings.NewReader(large))
	if statusOf(blobErr) != http.StatusTooManyRequests || statusOf(batchErr) != http.StatusTooManyRequests {
		t.Errorf("a blob gave %v, and a batch %v", blobErr, batchErr)
	}

	defer stalled(2).Close()
	expect(3, 2*mib, http.StatusServiceUnavailable)
	first.Close()
	expect(1, 3*mib, http.StatusOK)
	expect(3, 3*mib, http.StatusOK)
}
