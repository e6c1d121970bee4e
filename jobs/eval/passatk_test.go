package eval

import (
	"math"
	"math/big"
	"testing"
)

func TestPassAtKMatchesItsDefinition(t *testing.T) {
	for _, n := range []int64{1, 5, 200, 2000} {
		for _, c := range []int64{0, 1, n / 2, n} {
			for _, k := range []int64{1, (n + 1) / 2, n} {
				allFail, _ := new(big.Rat).SetFrac(new(big.Int).Binomial(n-c, k), new(big.Int).Binomial(n, k)).Float64()
				if got := passAtK(int(n), int(c), int(k)); !(math.Abs(got-(1-allFail)) < 1e-12) {
					t.Errorf("n=%d c=%d k=%d: %v, want %v", n, c, k, got, 1-allFail)
				}
			}
		}
	}
}
