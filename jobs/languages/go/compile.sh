#!/bin/bash
# Builds .build/main from the package in the working directory: its program, or with "tests" as $1 its tests.
set -e
shopt -s globstar nullglob
# The tools live for a moment, so collecting their garbage is wasted until GOMEMLIMIT is near.
export GOGC=800
mkdir -p .build
mode=$1
# KILN_GO_LANG asks for the rules of an earlier Go, as in go1.13.
lang=${KILN_GO_LANG:+-lang=$KILN_GO_LANG}

with_go_command() {
	local verb=(build)
	[[ $mode == tests ]] && verb=(test -c -vet=off)
	[[ -f go.mod ]] || cp /opt/go/default.mod go.mod 2>/dev/null || go mod init solution 2>/dev/null
	go "${verb[@]}" ${lang:+"-gcflags=$lang"} -buildvcs=false -ldflags='-s -w' -o .build/main .
	[[ -x .build/main ]] && exit
	echo "main.go: a program must be package main" >&2
	exit 1
}

# compile PACKAGE FILE... reports errors in the job's own lines, and leaves any other trouble to the go command.
compile() {
	local said
	if ! said=$(/opt/go/tools/compile ${lang:+"$lang"} -p "$1" -importcfg .build/importcfg -complete -dwarf=false -pack -o ".build/$1.a" "${@:2}" 2>&1); then
		[[ $said == *"could not import"* || $said != *main.go:* && $said != *main_test.go:* ]] && with_go_command
		echo "$said" >&2
		exit 1
	fi
	echo "packagefile $1=.build/$1.a" >>.build/importcfg
}

link() {
	/opt/go/tools/link -importcfg .build/importcfg -s -w -o .build/main "$@" .build/main.a 2>/dev/null || with_go_command
}

# The go command spends most of its time on making sure that the standard library has not changed.
# A job of one package with no directives needs nothing else from it, and goes straight to the compiler.
sources=(**/*.{go,s,c})
own=(main.go)
[[ $mode == tests ]] && own+=(main_test.go kiln_test.go)
if [[ ! -f /opt/go/importcfg || -f go.mod || $GOFLAGS$GOEXPERIMENT || ${#sources[@]} != "${#own[@]}" ]] ||
	grep -qE '^\s*//go:|package\s+\w+_test|func\s+(Example|Fuzz)' "${own[@]::2}"; then
	with_go_command
fi
echo "$(</opt/go/importcfg)" >.build/importcfg

if [[ $mode != tests ]]; then
	compile main main.go
	link
	exit
fi

harness=solution
if [[ $(<kiln_test.go) == *"func TestMain"* ]]; then
	harness=solution_test
	compile solution main.go main_test.go
	compile solution_test kiln_test.go
else
	compile solution "${own[@]}"
fi
tests=
while read -r -d '' name; do
	[[ $name == TestMain ]] || tests+="{\"$name\", job.$name},"
done < <(grep -ozP '\bfunc\s+\KTest(?!\p{Ll})[^\s(]*' main_test.go)
[[ $tests ]] || with_go_command
cat >.build/start.go <<END
package main

import ("os"; "reflect"; "testing"; "testing/internal/testdeps"; job "solution"; harness "$harness")

func main() {
	m := testing.MainStart(testdeps.TestDeps{}, []testing.InternalTest{$tests}, nil, nil, nil)
	harness.TestMain(m)
	os.Exit(int(reflect.ValueOf(m).Elem().FieldByName("exitCode").Int()))
}
END
compile main .build/start.go
link -X testing.testBinary=1
