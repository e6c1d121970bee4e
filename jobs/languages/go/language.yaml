name: go
aliases: [golang]
extensions: [.go]
image: go
env:
  # The collector works harder near the limit, where it would otherwise let the heap double.
  GOMEMLIMIT: "{{percent 85 .MemoryMB}}MiB"
sources:
  main.go: "{{.Code}}"
compile: [bash, "{{.Support}}/compile.sh", program]
outputs: [.build/main]
run: [.build/main]

tests:
  sources:
    main.go: "{{.Code}}"
    main_test.go: '{{.Render "main_test.tmpl"}}'
    kiln_test.go: '{{.Render "kiln_test.tmpl"}}'
  compile: [bash, "{{.Support}}/compile.sh", tests]

probe:
  good: package main; import "fmt"; func main() { fmt.Println("ok") }
  bad: package main; func main() { panic("bad") }
