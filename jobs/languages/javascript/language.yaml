name: javascript
aliases: [js, node, nodejs]
extensions: [.js, .mjs, .cjs]
image: node
env:
  # V8 would size its heap and its pool by the host. The rest of the memory is for the young generation, buffers and Node itself.
  NODE_OPTIONS: >-
    --max-old-space-size={{max 16 (sub (percent 80 .MemoryMB) 40)}}
    --max-semi-space-size={{min 16 (max 1 (percent 2 .MemoryMB))}}
    --v8-pool-size={{.CPUs}}
    --require={{.Support}}/preload.cjs
    {{- if eq .Language "typescript"}} --enable-source-maps{{end}}
  UV_THREADPOOL_SIZE: "{{if lt .Pids 32}}1{{else}}4{{end}}"
  NPM_CONFIG_UPDATE_NOTIFIER: "false"
out_of_memory: '(?m)^FATAL ERROR: .*JavaScript heap out of memory$'
sources:
  main.js: "{{.Code}}"
# A job's own NODE_OPTIONS replaces kiln's, so the preload is named here too.
run: [node, &stack "--stack-size={{.ManagedStackKB}}", &preload "--require={{.Support}}/preload.cjs", main.js]
shared: [node, *stack, *preload, &shared "{{.Support}}/shared_cases.cjs", main.js]

tests:
  sources:
    main.js: |
      {{.Code}}
      ;globalThis.__kiln?.begin("{{.Reply}}", "{{.Proof}}");
      {{.Tests}}
      ;globalThis.__kiln?.end();
  run: [node, *stack, *preload, --require, "{{.Support}}/watch_tests.cjs", main.js]

entry_point:
  sources:
    main.js: |
      {{.Code}}
      {{.Render "expose_local.tmpl"}}
  run: [node, *stack, *preload, "{{.Support}}/call_entry_point.cjs", main.js, "{{.EntryPoint}}", "{{.Reply}}"]
  shared: [node, *stack, *preload, *shared, --call, "{{.EntryPoint}}", "{{.Reply}}", main.js]

probe:
  good: console.log("ok")
  bad: throw new Error()
