#!/bin/sh
# Turns main.ts and the files that it imports into main.js. Types are dropped, not checked.

# With TSCFLAGS, tsc does it. Unless they have --noEmitOnError, it makes a program of code with errors too.
if [ -n "$TSCFLAGS" ]; then
	rm -f main.js
	# shellcheck disable=SC2086 # It is a list of words.
	tsc $TSCFLAGS main.ts
	test -e main.js
	exit
fi

bundle() {
	esbuild main.ts --bundle --packages=external --platform=node --target=node20 --tree-shaking=false \
		--sourcemap=inline --sources-content=false --log-level=error --outfile=main.js "$@"
}

# CommonJS lets import and require mix, so a module is made only of what cannot be anything else.
if ! grep -qs '"type" *: *"module"' package.json; then
	bundle --format=cjs --log-override:empty-import-meta=error 2>/dev/null && exit
fi
bundle --format=esm --banner:js='import { createRequire as __kilnRequire } from "node:module"; globalThis.require ??= __kilnRequire(import.meta.url);'
