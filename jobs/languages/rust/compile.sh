#!/bin/bash
# Builds .build/main from main.rs: as a release build if $1 is "program", as `cargo test` would if it is "tests".
# shellcheck disable=SC2206 # RUSTFLAGS is split into words, as cargo would.
set -e

options=(-C strip=debuginfo -C codegen-units=1 -o .build/main)
[[ $RUSTFLAGS == *--edition* ]] || options+=(--edition=2021)
[[ -f /opt/rust/crates/options ]] && options+=(@/opt/rust/crates/options)
hash mold 2>/dev/null && options+=(-C link-arg=-fuse-ld=mold -C "link-arg=-Wl,--no-fork,--thread-count=$CARGO_BUILD_JOBS")
mkdir -p .build

if [[ $1 == program ]]; then
	options+=(-C opt-level=2 $RUSTFLAGS)
	exec rustc "${options[@]}" main.rs
fi

options+=(--test -C link-arg=.build/proof.c -C "link-arg=-Wl,--wrap=main" $RUSTFLAGS)
rustc "${options[@]}" main.rs
# Rust's test harness would succeed with no tests at all.
if [[ $(.build/main --list --format=terse kiln_tests::) == "$(.build/main --list --format=terse --ignored kiln_tests::)" ]]; then
	echo "error: the tests hold no #[test] function that would run" >&2
	exit 1
fi
