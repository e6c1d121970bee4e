# kiln on one Linux host. See docs/install.md.
#
#   deploy/compose/new-env            # writes .env, with new passwords
#   docker compose up --wait
#   export KILN_URL=http://127.0.0.1:8080 KILN_TOKEN=$(docker compose exec -T api kiln key create)

name: kiln

x-build: &build
  context: .
  dockerfile: deploy/compose/Dockerfile
  args:
    GO_IMAGE: ${GO_IMAGE:-golang:1.26-trixie}
    DEBIAN_IMAGE: ${DEBIAN_IMAGE:-debian:trixie-slim}
    VERSION: ${BUILD_VERSION:-}

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # It rotates, and the default does not.

x-node: &node
  <<: *service
  networks: [default, data]
  env_file:
    - { path: kiln.env, required: false } # Any further KILN_ settings.
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-connections: &connections
  KILN_DATABASE_URL: postgres://kiln:${POSTGRES_KILN_PASSWORD:?run deploy/compose/new-env}@postgres/kiln
  KILN_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/compose/new-env}@redis
  KILN_SECRET_KEYS: ${KILN_SECRET_KEYS:?run deploy/compose/new-env}

x-unprivileged: &unprivileged
  build: { <<: *build, target: api }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *node
  # It makes cgroups, namespaces and mounts. The boundary is each job's sandbox, not this container.
  privileged: true
  # A killed sandbox leaves orphans, which must be reaped.
  init: true
  # 25 seconds to drain, and up to 30 to store results.
  stop_grace_period: 1m
  volumes: ["cache:/var/cache/kiln"]
  tmpfs: ["/run/kiln:exec,mode=711"]
  environment:
    <<: *connections
    # Each replica's share. Left alone, every one would take the whole host for its own.
    KILN_SLOTS: ${WORKER_CPUS:-2}
    KILN_WORKER_CPUS: ${WORKER_CPUS:-2}
    KILN_WORKER_MEMORY_MB: ${WORKER_MEMORY_MB:-6144}
    KILN_METRICS_LISTEN: 127.0.0.1:9464
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9464/readyz"]
    interval: 10s
    start_period: 20m # The first start builds the base image.

services:
  postgres:
    <<: *service
    image: ${POSTGRES_IMAGE:-postgres:17}
    command: [postgres, -c, max_connections=200, -c, shared_buffers=256MB, -c, max_wal_size=2GB, -c, autovacuum_naptime=10s]
    environment:
      POSTGRES_DB: kiln
      POSTGRES_USER: kiln_owner
      POSTGRES_PASSWORD: ${POSTGRES_OWNER_PASSWORD:?run deploy/compose/new-env}
      POSTGRES_KILN_PASSWORD: ${POSTGRES_KILN_PASSWORD:?run deploy/compose/new-env}
      PGDATA: /var/lib/postgresql/data
    configs:
      - { source: role, target: /docker-entrypoint-initdb.d/role.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [data]
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kiln_owner, --dbname=kiln]
      interval: 5s
      start_period: 5m

  redis:
    <<: *service
    image: ${REDIS_IMAGE:-redis:8}
    command:
      [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction,
       --requirepass, "${REDIS_PASSWORD:?run deploy/compose/new-env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/compose/new-env}
    volumes: ["redis:/data"]
    networks: [data]
    healthcheck:
      test: [CMD, redis-cli, -e, dbsize]
      interval: 5s
      start_period: 5m

  # Only this has the schema's owner, so no lasting process of kiln's can change the audit log.
  migrate:
    <<: *unprivileged
    command: [migrate, --role, kiln]
    env_file:
      - { path: kiln.env, required: false }
    environment:
      KILN_DATABASE_URL: postgres://kiln_owner:${POSTGRES_OWNER_PASSWORD:?run deploy/compose/new-env}@postgres/kiln
    networks: [data]
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: [*node, *unprivileged]
    command: [serve, --listen, ":8080"]
    environment: *connections
    ports: ["${API_ADDRESS:-127.0.0.1:8080}:8080"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD-SHELL, 'curl --fail --silent --noproxy "*" --insecure "http$${KILN_TLS_CERT:+s}://127.0.0.1:8080/readyz"']
      interval: 5s
      start_period: 1m

  worker:
    <<: *worker
    build: { <<: *build, target: worker }
    command: [worker, --backend, gvisor]

  # It needs /dev/kvm: docker compose --profile firecracker up --wait
  firecracker:
    <<: *worker
    profiles: [firecracker]
    build: { <<: *build, target: firecracker }
    command: [worker, --backend, firecracker]
    devices: [/dev/kvm]

configs:
  role:
    content: |
      \getenv password POSTGRES_KILN_PASSWORD
      create role kiln login password :'password';

networks:
  data:
    internal: true

volumes:
  postgres:
  redis:
  # Images and set-up caches, shared by the workers.
  cache:
