# The code is its own compiler: a Bash script that writes the program.
name: staged
image: base
sources:
  compiler.sh: "{{.Code}}"
compile: [bash, compiler.sh]
outputs: [program.sh]
run: [bash, program.sh]
probe:
  good: echo echo ok >program.sh
  bad: echo false >program.sh
