# The fault test in full, and the benchmarks of the queue and store: see docs/guarantees.md.

.PHONY: chaos bench-queue

# For example: make chaos SEED=7 JOBS=2000 FAULTS=30
SEED ?= 1
JOBS ?= 10000
FAULTS ?= 130
BUCKET ?= true
BACKEND ?= gvisor
SLOTS ?= 2

chaos: setup
	@deploy/setup test
	CGO_ENABLED=0 go test -count=1 -timeout=3h -v $(if $(AS_ROOT),-exec '$(AS_ROOT)') ./worker/chaos -seed $(SEED) -jobs $(JOBS) -faults $(FAULTS) -bucket=$(BUCKET) -backend $(BACKEND) -slots $(SLOTS)

# For example: make bench-queue QUEUE_BENCHMARKS=OneAtATime
QUEUE_BENCHMARKS ?= .

bench-queue: setup
	go test -run '^$$' -bench '$(QUEUE_BENCHMARKS)' -benchtime=1x -timeout=1h $(if $(AS_ROOT),-exec '$(AS_ROOT)') ./worker ./worker/chaos
