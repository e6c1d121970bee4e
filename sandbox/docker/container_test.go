package docker

import "testing"

func TestTheCPUQuotaIsAWholePercent(t *testing.T) {
	// In floating point, 0.29 and 1.15 times the period fall just short of a whole number.
	for cpus, want := range map[float64]int64{0.1: 10_000, 0.29: 29_000, 0.333: 33_000, 0.125: 13_000, 1.15: 115_000, 8: 800_000} {
		if got := cpuQuota(cpus); got != want {
			t.Errorf("%g CPUs: a quota of %d, want %d", cpus, got, want)
		}
	}
}
