# A job builds the image that it needs. Building them first keeps that wait out of the tests' deadlines.

.PHONY: images

IMAGES := $(basename $(notdir $(wildcard sandbox/image/recipes/*.yaml)))

images: setup
	@printf '%s\n' $(IMAGES) | xargs -n 1 -P 2 $(AS_ROOT) bin/kiln image build

test-go: images
