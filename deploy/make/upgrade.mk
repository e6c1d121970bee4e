# Upgrading a fleet under load from an earlier commit's kiln: see docs/upgrading.md.

.PHONY: test-upgrade

# For example: make test-upgrade FROM=v1.2.0
FROM ?= efda444
FROM_DIR = $(call baseline_dir,$(FROM))

test-upgrade: setup $(BASELINES)
	deploy/bench/build-baseline $(FROM) $(FROM_DIR)
	$(AS_ROOT) $(FROM_DIR)/kiln image build --image-dir $(FROM_DIR)/images base
	CGO_ENABLED=0 go test -count=1 -v $(if $(AS_ROOT),-exec '$(AS_ROOT)') ./cmd/kiln -run 'NodesAreReplaced|AFleetIsStopped' -previous $(FROM_DIR)
