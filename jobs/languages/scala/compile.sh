#!/bin/bash
# Compiles the Scala sources into .build, and writes the name of the class that has main to .build/start.
set -e
shopt -s globstar
mkdir -p .build
JAVA_OPTS+=" -XX:TieredStopAtLevel=1" scalac -nobootcp -usejavacp -d .build ./**/*.scala
cd .build
# An object's class without a $ has its static methods.
start=$(grep -lP 'main.{1,3}\(\[Ljava/lang/String;\)V' -a -- **/*.class | grep -v '\$\|^KilnTests' | tail -1)
if [[ ! $start ]]; then
	echo "error: no object has a main method" >&2
	exit 1
fi
start=${start%.class}
echo "${start//\//.}" >start
