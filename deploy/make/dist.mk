# The tarball and the .deb: see docs/install.md.

.PHONY: dist

dist:
	@deploy/setup worker
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o bin/dist/ ./cmd/kiln ./cmd/kiln-agent
	@deploy/dist/pack bin/dist dist
