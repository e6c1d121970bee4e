version: "2"

run:
  tests: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/kiln]

linters:
  # These come on top of errcheck, govet, ineffassign, staticcheck and unused.
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling] # Close, Flush, Remove and printing.
    rules:
      # Like Close, a test's own clean-up.
      - path: _test\.go$
        linters: [errcheck]
        text: \.(Destroy|Stop|Release)` is not checked

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: exported
          arguments: [disableChecksOnMethods]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code

    # Imports point one way. Tests, and packages named …test, may wire any parts together.
    depguard:
      rules:
        jobs-stands-alone:
          files: ["${base-path}/jobs/*.go", "!$test"]
          deny:
            - { pkg: example.com/kiln/, desc: package jobs imports nothing of ours }
        sandbox-knows-no-jobs:
          files: ["${base-path}/sandbox/**", "${base-path}/cmd/kiln-agent/**"]
          deny:
            - { pkg: example.com/kiln/jobs, desc: sandboxes know nothing of jobs }
            - { pkg: example.com/kiln/store, desc: sandboxes know nothing of jobs }
            - { pkg: example.com/kiln/worker, desc: sandboxes know nothing of jobs }
            - { pkg: example.com/kiln/api, desc: sandboxes know nothing of jobs }
            - { pkg: example.com/kiln/client, desc: sandboxes know nothing of jobs }
        only-cmd-picks-gvisor:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go", "!${base-path}/cmd/**", "!${base-path}/sandbox/gvisor/**"]
          deny:
            - { pkg: example.com/kiln/sandbox/gvisor, desc: only cmd picks a backend }
        only-cmd-picks-firecracker:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go", "!${base-path}/cmd/**", "!${base-path}/sandbox/firecracker/**"]
          deny:
            - { pkg: example.com/kiln/sandbox/firecracker, desc: only cmd picks a backend }
        only-cmd-picks-docker:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go", "!${base-path}/cmd/**", "!${base-path}/sandbox/docker/**"]
          deny:
            - { pkg: example.com/kiln/sandbox/docker, desc: only cmd picks a backend }
        api-runs-nothing:
          files: ["${base-path}/api/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: example.com/kiln/worker, desc: api and worker never import each other }
        worker-serves-nothing:
          files: ["${base-path}/worker/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: example.com/kiln/api, desc: api and worker never import each other }
        store-is-beneath-them:
          files: ["${base-path}/store/**", "${base-path}/jobs/**", "${base-path}/client/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: example.com/kiln/api, desc: imports point one way }
            - { pkg: example.com/kiln/worker, desc: imports point one way }
        only-queue-knows-redis:
          files: ["${base-path}/api/**", "${base-path}/worker/**", "${base-path}/store/**", "${base-path}/jobs/**", "${base-path}/sandbox/**", "!${base-path}/jobs/queue/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: github.com/hibiken/asynq, desc: only jobs/queue knows asynq }
            - { pkg: github.com/redis/go-redis, desc: only jobs/queue knows Redis }
        only-store-knows-sql:
          files: ["${base-path}/api/**", "${base-path}/worker/**", "${base-path}/jobs/**", "${base-path}/sandbox/**", "${base-path}/cmd/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: github.com/jackc/pgx, desc: all SQL is in package store }
            - { pkg: database/sql, desc: all SQL is in package store }
