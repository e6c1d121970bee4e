# See docs/performance.md.

.PHONY: bench

# For example: make bench BENCH=ShortPrograms PROBLEMS=HumanEval.jsonl.gz
BENCH ?= Programs|Cases|Idle|Start|LargeBatch|RealWork|Held|Image|Setup|Interpreter
ROUNDS ?= 3

bench: setup
	@deploy/setup test
	@deploy/setup harnesses
	@command -v docker >/dev/null || deploy/setup apt docker-cli
	go test ./deploy/bench $(if $(AS_ROOT),-exec '$(AS_ROOT)') -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -rounds $(ROUNDS) \
		$(if $(PROBLEMS),-problems $(abspath $(PROBLEMS))) $(if $(NUMPY_PROBLEMS),-numpy-problems $(abspath $(NUMPY_PROBLEMS)))
