# See docs/performance.md.

.PHONY: bench

# For example: make bench BENCH=ShortPrograms PROBLEMS=HumanEval.jsonl.gz
BENCH ?= Programs|Cases|Compiled|Idle|Start|LargeBatch|RealWork|Held|Image|Setup|Interpreter|Baseline
ROUNDS ?= 3
BASELINE_DIR = $(call baseline_dir,$(BASELINE))

# Earlier commits are built outside the checkout, since their sandboxes cannot start from a private home directory.
BASELINES := /var/cache/kiln/baselines
baseline_dir = $(BASELINES)/$(shell git rev-parse --short '$(1)^{commit}')
$(BASELINES):
	$(AS_ROOT) install -d -o $(shell id -u) $@

bench: setup $(BASELINES)
	@deploy/setup test
	@deploy/setup harnesses
	$(if $(BASELINE),deploy/bench/build-baseline $(BASELINE) $(BASELINE_DIR))
	go test ./deploy/bench $(if $(AS_ROOT),-exec '$(AS_ROOT)') -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -rounds $(ROUNDS) \
		$(if $(BASELINE),-baseline $(BASELINE_DIR)) $(if $(PROBLEMS),-problems $(abspath $(PROBLEMS))) $(if $(NUMPY_PROBLEMS),-numpy-problems $(abspath $(NUMPY_PROBLEMS)))
