#!/bin/bash
# Builds .build/main from main.c or main.cpp, as $1 says, and the job's other sources.
# shellcheck disable=SC2206 # Options in variables are split into words, as make would.
set -e
shopt -s globstar nullglob

main=main.$1
# GCC 14 refuses old C, such as an implicit int or an undeclared function, of which earlier ones only warn.
c_options=(-std=gnu17 -fpermissive -fcommon -O2 -pthread -I. -Iinclude $CPPFLAGS $CFLAGS)
cpp_options=(-O2 -pthread -I. -Iinclude $CPPFLAGS $CXXFLAGS)
# A later -std would not turn C++20's coroutines off again.
[[ $CPPFLAGS$CXXFLAGS == *-std=* ]] || cpp_options=(-std=gnu++20 "${cpp_options[@]}")
libraries=($LDFLAGS $LDLIBS -lm)
sources=(./**/*.c)
[[ $1 == cpp ]] && sources+=(./**/*.{cpp,cc,cxx})
includes=$(grep -sh '^\s*#\s*include' "${sources[@]}" ./**/*.{h,hh,hpp} || true)
[[ $includes == *openssl/* ]] && libraries+=(-lssl -lcrypto)

# Prints the precompiled header that the code includes before it could have changed its meaning.
precompiled_header() {
	local line found
	while read -r line; do
		[[ $line =~ ^#\ *include\ *[\<\"]bits/stdc\+\+\.h ]] && found=bits/stdc++.h && break
		[[ $line =~ ^#\ *include\ *\<iostream\> ]] && found=iostream
		[[ $line =~ ^(#\ *(include\ *\<|pragma\ )|//|/\*.*\*/[[:space:]]*$|[[:space:]]*$) ]] || break
	done <"$main"
	[[ $found && -f /usr/local/include/precompiled/$found ]] && echo "/usr/local/include/precompiled/$found"
}

has_main() { grep -qE '\bmain\s*\(' "$1"; }

first=("$main")
[[ -f kiln_tests.$1 ]] && first=("kiln_tests.$1" "-DKILN_CODE=\"$main\"" "-Wl,--wrap=main")
mkdir -p .build

others=()
[[ $KILN_MAIN_ONLY ]] && sources=()
for source in "${sources[@]}"; do
	# A source that another includes is not a unit of its own.
	[[ $source == "./$main" || $source == "./kiln_tests.$1" || $includes == *[\"/\<]"${source##*/}"[\"\>]* ]] && continue
	# In a held sandbox, an earlier step in C leaves its program there.
	[[ $source == ./main.c ]] && has_main main.c && has_main "${first[0]}" && continue
	others+=(".build/${#others[@]}.o")
	if [[ $source == *.c ]]; then
		gcc "${c_options[@]}" -c "$source" -o "${others[-1]}"
	else
		g++ "${cpp_options[@]}" -c "$source" -o "${others[-1]}"
	fi
done

[[ $1 == c ]] && exec gcc "${c_options[@]}" "${first[@]}" "${others[@]}" -o .build/main "${libraries[@]}"
header=$(precompiled_header) && cpp_options+=(-include "$header")
# Before GCC 13, strings and streams brought uint64_t and its like with them.
[[ $KILN_OLD_HEADERS && $includes =~ \<(string|[a-z]*stream)\> ]] && cpp_options+=(-include stdint.h)
exec g++ "${cpp_options[@]}" "${first[@]}" "${others[@]}" -o .build/main "${libraries[@]}"
