# Generated requests against the OpenAPI document of a real server: see docs/api.md.

.PHONY: test-api

SCHEMATHESIS_VERSION := 4.32.5
SCHEMATHESIS := $(TOOLS)/schemathesis-$(SCHEMATHESIS_VERSION)/bin/schemathesis

# For example: make test-api API_SEED=7 API_EXAMPLES=500 API_FLAGS="--include-path /v1/jobs"
API_SEED ?= 1
API_EXAMPLES ?= 50
API_FLAGS ?=

test-api: setup $(SCHEMATHESIS)
	@deploy/setup apt iproute2
	$(AS_ROOT) api/tests/run.sh bin/kiln $(SCHEMATHESIS) --seed $(API_SEED) --max-examples $(API_EXAMPLES) $(API_FLAGS)

$(SCHEMATHESIS):
	@python3 -c 'import ensurepip' 2>/dev/null || deploy/setup apt python3 python3-venv
	python3 -m venv --clear $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check schemathesis==$(SCHEMATHESIS_VERSION)
