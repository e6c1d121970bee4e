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

    # Imports point down this list, and api and worker never import each other:
    #
    #   cmd > api, worker > client > store > sandbox > jobs > internal
    #
    # Each layer's rule denies all of our packages, and then allows those that it may use.
    # Tests, and packages named …test, may wire any parts together.
    depguard:
      rules:
        api:
          files: ["${base-path}/api/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/api, example.com/kiln/client, example.com/kiln/internal, example.com/kiln/jobs, example.com/kiln/sandbox, example.com/kiln/store]
          deny:
            - { pkg: example.com/kiln/, desc: "api imports only the layers below it, and never worker" }
        worker:
          files: ["${base-path}/worker/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/client, example.com/kiln/internal, example.com/kiln/jobs, example.com/kiln/sandbox, example.com/kiln/store, example.com/kiln/worker]
          deny:
            - { pkg: example.com/kiln/, desc: "worker imports only the layers below it, and never api" }
        client:
          files: ["${base-path}/client/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/client, example.com/kiln/internal, example.com/kiln/jobs]
          deny:
            - { pkg: example.com/kiln/, desc: "client imports only jobs and internal, so that its users link no server code" }
        store:
          files: ["${base-path}/store/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/internal, example.com/kiln/jobs, example.com/kiln/migrations, example.com/kiln/sandbox, example.com/kiln/store]
          deny:
            - { pkg: example.com/kiln/, desc: "store imports only the layers below it" }
        sandbox:
          files: ["${base-path}/sandbox/**", "${base-path}/cmd/kiln-agent/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/internal, example.com/kiln/sandbox]
          deny:
            - { pkg: example.com/kiln/, desc: "sandbox imports only internal" }
        jobs:
          files: ["${base-path}/jobs/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/internal, example.com/kiln/jobs]
          deny:
            - { pkg: example.com/kiln/, desc: "the packages beneath jobs import only each other, jobs and internal" }
        package-jobs:
          files: ["${base-path}/jobs/*.go", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/internal]
          deny:
            - { pkg: example.com/kiln/, desc: "package jobs imports nothing of ours but internal" }
        internal:
          files: ["${base-path}/internal/**", "!$test", "!${base-path}/**/*test/*.go"]
          list-mode: lax
          allow: [example.com/kiln/internal, example.com/kiln/jobs$]
          deny:
            - { pkg: example.com/kiln/, desc: "internal imports at most package jobs" }
        migrations:
          files: ["${base-path}/migrations/**", "!$test"]
          deny:
            - { pkg: example.com/kiln/, desc: migrations imports nothing of ours }

        nothing-imports-cmd:
          files: [$all, "!${base-path}/cmd/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: example.com/kiln/cmd, desc: nothing outside cmd imports it }
        no-program-imports-deploy:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: example.com/kiln/deploy, desc: "deploy is scripts and packaging, which no program imports" }
        # This one holds for tests too.
        sandbox-knows-no-jobs:
          files: ["${base-path}/sandbox/**", "${base-path}/cmd/kiln-agent/**"]
          deny:
            - { pkg: example.com/kiln/jobs, desc: sandboxes know nothing of jobs }
            - { pkg: example.com/kiln/internal/jsonstream, desc: sandboxes know nothing of jobs }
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
        only-cmd-picks-container:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go", "!${base-path}/cmd/**", "!${base-path}/sandbox/container/**"]
          deny:
            - { pkg: example.com/kiln/sandbox/container, desc: only cmd picks a backend }
        only-cmd-picks-docker:
          files: [$all, "!$test", "!${base-path}/**/*test/*.go", "!${base-path}/cmd/**", "!${base-path}/sandbox/docker/**"]
          deny:
            - { pkg: example.com/kiln/sandbox/docker, desc: only cmd picks a backend }

        only-queue-knows-redis:
          files: [$all, "!${base-path}/jobs/queue/**", "!${base-path}/client/redis/**", "!${base-path}/examples/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: github.com/hibiken/asynq, desc: only jobs/queue knows asynq }
            - { pkg: github.com/redis/go-redis, desc: only jobs/queue knows Redis }
        only-store-knows-sql:
          files: [$all, "!${base-path}/store/**", "!$test", "!${base-path}/**/*test/*.go"]
          deny:
            - { pkg: github.com/jackc/pgx, desc: all SQL is in package store }
            - { pkg: database/sql, desc: all SQL is in package store }
