# The images of docker-compose.yml: the targets api, worker and firecracker.
# Both base images must be Debian 12 or later. The context is the repository.
ARG GO_IMAGE=golang:1.26-trixie
ARG DEBIAN_IMAGE=debian:trixie-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release=${VERSION}" -o /out/ ./cmd/kiln ./cmd/kiln-agent

FROM ${DEBIAN_IMAGE} AS runtime
COPY deploy/setup deploy/setup-apt /src/deploy/
# curl is for the health checks.
RUN /src/deploy/setup apt ca-certificates curl && rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["kiln"]

FROM runtime AS api
COPY --from=build /out/kiln /usr/local/bin/
USER 65534:65534
CMD ["serve", "--listen", ":8080"]

FROM runtime AS image-tools
RUN /src/deploy/setup apt mmdebstrap erofs-utils mount && rm -rf /var/lib/apt/lists/*

FROM ${GO_IMAGE} AS gvisor
COPY deploy/setup deploy/setup-apt /src/deploy/
COPY deploy/gvisor /src/deploy/gvisor
RUN /src/deploy/setup worker

FROM image-tools AS worker
COPY --from=gvisor /usr/local/lib/kiln/gvisor /usr/local/lib/kiln/gvisor
COPY --from=build /out/ /usr/local/bin/
CMD ["worker"]

FROM runtime AS microvm
COPY deploy/kernel /src/deploy/kernel
RUN /src/deploy/kernel/install.sh /out/lib/kiln/vmlinux
COPY deploy/firecracker/install.sh /src/deploy/firecracker/
ARG FIRECRACKER_VERSION
ARG FIRECRACKER_SHA256
ARG FIRECRACKER_RELEASES
RUN /src/deploy/firecracker/install.sh /out/bin

FROM image-tools AS firecracker
RUN /src/deploy/setup apt e2fsprogs && rm -rf /var/lib/apt/lists/*
COPY --from=microvm /out/ /usr/local/
COPY --from=build /out/ /usr/local/bin/
# The usual place is beneath a volume, where a new image could not replace it.
ENV KILN_GUEST_KERNEL=/usr/local/lib/kiln/vmlinux
CMD ["worker", "--backend", "firecracker"]
