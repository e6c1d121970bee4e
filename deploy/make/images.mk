# A job builds the image that it needs. Building them first keeps that wait out of the tests' deadlines.

.PHONY: images test-images

IMAGES := $(basename $(notdir $(wildcard sandbox/image/recipes/*.yaml)))

images: setup
	@printf '%s\n' $(IMAGES) | xargs -n 1 -P 2 $(AS_ROOT) bin/kiln image build

test-go: images

# The tests of pulled images at full size, which takes a few minutes and 5 GB of disk.
test-images: setup
	@deploy/setup test
	CGO_ENABLED=0 go test -count=1 -v -timeout=30m $(if $(AS_ROOT),-exec '$(AS_ROOT)') ./worker/imagetest -run 'SharedBase|Outages' -images 50 -base-mb 500 -own-mb 20
