name: c
aliases: [gcc]
extensions: [.c]
image: gcc
sources:
  main.c: "{{.Code}}"
compile: [bash, "{{.Support}}/compile.sh", c]
outputs: [.build/main]
run: [.build/main]

tests:
  sources:
    main.c: "{{.Code}}"
    kiln_tests.c: '{{.Render "tests.tmpl"}}'

probe:
  good: |
    #include <stdio.h>
    int main(void) { puts("ok"); }
  bad: int main(void) { return 3; }
