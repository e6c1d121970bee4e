name: typescript
extends: javascript
aliases: [ts]
extensions: [.ts, .mts, .cts]
sources:
  main.ts: "{{.Code}}"
compile: [sh, "{{.Support}}/compile.sh"]
outputs: [main.js]

tests:
  sources:
    main.ts: |
      {{.Code}}
      ;globalThis.__kiln?.begin("{{.Reply}}", "{{.Proof}}");
      {{.Tests}}
      ;globalThis.__kiln?.end();

entry_point:
  sources:
    main.ts: |
      {{.Code}}
      {{.Render "expose_local.tmpl"}}

probe:
  good: 'const word: string = "ok"; console.log(word)'
  bad: throw new Error()
