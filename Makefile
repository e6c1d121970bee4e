# `make demo` needs only Go and Debian, and `make test` also micromamba: deploy/setup installs the rest.

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build setup demo test test-go test-costs test-python test-languages lint lint-go lint-python lint-shell clean

TOOLS := $(CURDIR)/bin/tools
PYTHON_TOOLS := $(TOOLS)/python/bin
HARNESS_PYTHON := $(TOOLS)/harnesses/bin/python

# Sandboxes need root. Only what starts them gets it: compiling is done as you.
comma := ,
space := $() $()
ifneq ($(shell id -u),0)
KEPT_VARIABLES := CI http_proxy https_proxy no_proxy $(filter KILN_%,$(.VARIABLES))
AS_ROOT := sudo --preserve-env=$(subst $(space),$(comma),$(strip $(KEPT_VARIABLES))) \
	env "PATH=$(PATH):/usr/sbin:/sbin" "GOMODCACHE=$(shell go env GOMODCACHE)" GOFLAGS=-buildvcs=false
endif

# For example: make test-go PACKAGES=./sandbox/... TEST_FLAGS='-run Docker -v'
PACKAGES ?= ./...
TEST_FLAGS ?=

VERSION ?= $(shell deploy/dist/version)

# The agent runs in any image, so it must be static.
build:
	CGO_ENABLED=0 go build -ldflags '-X main.release=$(VERSION)' -o bin/ ./cmd/kiln ./cmd/kiln-agent

# All that running a job takes.
setup: build
	@deploy/setup run
	@$(AS_ROOT) bin/kiln image build base

# The set-up's progress and errors go to stderr. Its stdout has only command lines and an image's digest.
demo:
	@echo 'Building kiln, and installing what is missing.'
	@$(MAKE) --no-print-directory setup >/dev/null
	@echo 'Running the jobs of examples/demo.jsonl, each in a new sandbox. Three are meant to fail.'
	@echo
	@$(AS_ROOT) bin/kiln run --table examples/demo.jsonl

test: test-go test-costs test-python test-harnesses

test-go: setup
	@deploy/setup test
	go test -race -count=1 -timeout=30m $(if $(AS_ROOT),-exec '$(AS_ROOT)') $(TEST_FLAGS) $(PACKAGES)

# The tests that cap memory skip under the race detector. This runs the tests of their files without it.
COST_TESTS = $(shell grep -l 'internal/costtest"' $(filter %_test.go,$(FILES)))
test-costs: setup
	@deploy/setup test
	CGO_ENABLED=0 go test -count=1 -vet=off $(if $(AS_ROOT),-exec '$(AS_ROOT)') $(TEST_FLAGS) $(addprefix ./,$(sort $(dir $(COST_TESTS)))) \
		-run '^($(shell grep -ho '^func Test[[:alnum:]_]*' $(COST_TESTS) | cut -c6- | grep -vx TestMain | paste -sd'|'))$$'

test-python: setup
	@deploy/setup test
	cd client/python && $(AS_ROOT) $(PYTHON_TOOLS)/python -B -m pytest -q -p no:cacheprovider

# The languages and images that take too long to build for `make test`: they need 12 GB of disk.
test-languages: setup
	@deploy/setup test
	@printf '%s\n' $(EXTRA_IMAGES) | xargs -n 1 -P 2 $(AS_ROOT) bin/kiln image build
	CGO_ENABLED=0 go test -count=1 -vet=off -timeout=30m $(if $(AS_ROOT),-exec '$(AS_ROOT)') ./worker/runner -run ExtraImages $(TEST_FLAGS) -extra-images

lint: lint-go lint-python lint-shell

# Without cgo it shares what it compiles with `make build`.
lint-go:
	@deploy/setup lint
	CGO_ENABLED=0 $(TOOLS)/golangci-lint run ./...

# The files of the project, whether committed yet or not.
FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
PYTHON_FILES = $(filter %.py,$(FILES))
PYTHON_SOURCE = $(shell printf '%s\n' $(PYTHON_FILES) | grep -Ev '(^|/)(tests?|testdata|examples)/|(^|/)(test_[^/]*|conftest)\.py$$')

lint-python:
	@deploy/setup lint
	@deploy/setup harnesses
	$(PYTHON_TOOLS)/ruff check --quiet $(PYTHON_FILES)
	$(PYTHON_TOOLS)/ruff format --check --quiet $(PYTHON_FILES)
	$(PYTHON_TOOLS)/mypy --strict --python-version 3.13 --python-executable $(HARNESS_PYTHON) --config-file client/python/pyproject.toml $(PYTHON_SOURCE)

lint-shell:
	@deploy/setup lint
	shellcheck $(shell awk 'FNR == 1 && /^\043!.*[ \/](ba)?sh$$/ { print FILENAME } { nextfile }' $(FILES))

clean:
	rm -rf bin dist

include $(wildcard deploy/make/*.mk)

# Of the images that images.mk lists, these are left to `make test-languages`.
EXTRA_IMAGES := $(filter lang-% science,$(IMAGES))
IMAGES := $(filter-out $(EXTRA_IMAGES),$(IMAGES))
