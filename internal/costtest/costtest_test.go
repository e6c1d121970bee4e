package costtest_test

import (
	"testing"

	"example.com/kiln/internal/costtest"
)

var kept []byte

// recorder notes a failure in place of failing the test.
type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }

func TestWorkAboveTheCapFails(t *testing.T) {
	for size, want := range map[int]bool{costtest.MiB: false, 32 * costtest.MiB: true} {
		kept = nil
		r := &recorder{TB: t}
		costtest.Within(r, 16*costtest.MiB, func() { kept = make([]byte, size) })
		if r.failed != want {
			t.Errorf("%d bytes: failed is %v", size, r.failed)
		}
	}
}

func TestQuadraticWorkFails(t *testing.T) {
	for _, quadratic := range []bool{false, true} {
		r := &recorder{TB: t}
		costtest.Linear(r, 40, 64*costtest.MiB, func(size int) func() {
			each := 4096
			if quadratic {
				each = 256 * size
			}
			return func() {
				for range size {
					kept = make([]byte, each)
				}
			}
		})
		if r.failed != quadratic {
			t.Errorf("quadratic is %v, and failed is %v", quadratic, r.failed)
		}
	}
}
