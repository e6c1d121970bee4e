name: swift
extensions: [.swift]
image: lang-swift
env:
  SWIFT_BACKTRACE: enable=no # It would take seconds over each failed assertion.
sources:
  main.swift: "{{.Code}}"
compile: [swiftc, -O, main.swift, -o, main]
outputs: [main]
run: [./main]

tests:
  sources:
    main.swift: |
      {{.Code}}
      {{.Tests}}
      import Glibc
      _ = Glibc.write(Glibc.open("{{.Reply}}", O_WRONLY), "{{.Proof}}", "{{.Proof}}".utf8.count)
  # -O would take the assertions out.
  compile: [swiftc, main.swift, -o, main]

probe:
  good: print("ok")
  bad: fatalError()
