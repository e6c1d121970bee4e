# See docs/performance.md.

.PHONY: bench

# For example: make bench BENCH=ShortPrograms PROBLEMS=HumanEval.jsonl.gz
BENCH ?= Programs|Cases|Compiled|Idle|Start|LargeBatch|RealWork|Held|Image|Setup|Interpreter|Baseline
ROUNDS ?= 3
BASELINE_DIR = $(CURDIR)/bin/baseline/$(BASELINE)

bench: setup
	@deploy/setup test
	@deploy/setup harnesses
	@command -v docker >/dev/null || deploy/setup apt docker-cli
	$(if $(BASELINE),deploy/bench/build-baseline $(BASELINE) $(BASELINE_DIR))
	go test ./deploy/bench $(if $(AS_ROOT),-exec '$(AS_ROOT)') -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -rounds $(ROUNDS) \
		$(if $(BASELINE),-baseline $(BASELINE_DIR)) $(if $(PROBLEMS),-problems $(abspath $(PROBLEMS))) $(if $(NUMPY_PROBLEMS),-numpy-problems $(abspath $(NUMPY_PROBLEMS)))
