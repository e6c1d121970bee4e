name: bash
aliases: [sh, shell]
extensions: [.sh, .bash]
image: base
sources:
  main.sh: "{{.Code}}"
run: [bash, main.sh]
probe:
  good: echo ok
  bad: exit 3
