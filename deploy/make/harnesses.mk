# The adapters for Inspect, Harbor, SWE-bench and mini-swe-agent: see docs/harnesses.md.

.PHONY: test-harnesses

test-harnesses: setup
	@deploy/setup harnesses
	cd client/python && $(AS_ROOT) $(HARNESS_PYTHON) -B -m pytest -q -p no:cacheprovider -o asyncio_mode=auto tests/harnesses $(TEST_FLAGS)
