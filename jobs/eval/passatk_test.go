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

func TestSamplesThatAreLeftOutDoNotCountAgainstAProblem(t *testing.T) {
	if got, ok := MeanPassAtK([]Tally{{Scored: 4, Passed: 1, LeftOut: 2}, {Scored: 4, LeftOut: 4}}, 1); !ok || got != 0.25 {
		t.Errorf("got %v, %v", got, ok)
	}
}

func TestInterval(t *testing.T) {
	for score, want := range map[float64][2]float64{0: {0, 0.037}, 0.5: {0.4038, 0.5962}, 1: {0.963, 1}} {
		if got := Interval(score, 100); got != want {
			t.Errorf("%v: got %v, want %v", score, got, want)
		}
	}
}
