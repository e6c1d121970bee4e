# Runs every fuzz target of the module, one after another, and fails at the end if any did.
# Go saves each input that fails in its package's testdata/fuzz, where it becomes a test.

.PHONY: fuzz

# FUZZ is a regular expression for package:FuzzName. For example: make fuzz FUZZ='jobs/archive|FuzzGlob' FUZZ_TIME=10s
FUZZ ?= .
FUZZ_TIME ?= 1m
FUZZ_FLAGS ?=

# By default Go may spend a whole minute shrinking each new input, and so try almost none.
fuzz:
	@targets=$$(grep -Ho '^func Fuzz[[:alnum:]_]*' $(filter %_test.go,$(FILES)) | sed 's|/[^/]*:func |:|' | grep -E -e '$(value FUZZ)'); \
	if [ -z "$$targets" ]; then echo 'No fuzz target matches FUZZ.' >&2; exit 1; fi; \
	failed=; \
	for target in $$targets; do \
		echo "== $$target"; \
		go test $(if $(AS_ROOT),-exec '$(AS_ROOT)') -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 100x $(FUZZ_FLAGS) "./$${target%:*}" \
			|| failed="$$failed $$target"; \
	done; \
	if [ -n "$$failed" ]; then echo "Failed:$$failed" >&2; exit 1; fi
