// Package bench measures kiln end to end beside other ways to run the same
// programs. It holds only benchmarks: see `make bench` and docs/performance.md.
package bench
