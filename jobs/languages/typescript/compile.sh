#!/bin/sh
# Turns main.ts and the files that it imports into main.js. Types are dropped, not checked.

bundle() {
	esbuild main.ts --bundle --packages=external --platform=node --target=node20 --tree-shaking=false \
		--sourcemap=inline --sources-content=false --log-level=error --outfile=main.js "$@"
}

# CommonJS lets import and require mix, so a module is made only of what cannot be anything else.
if ! grep -qs '"type" *: *"module"' package.json; then
	bundle --format=cjs --log-override:empty-import-meta=error 2>/dev/null && exit
fi
bundle --format=esm --banner:js='import { createRequire as __kilnRequire } from "node:module"; globalThis.require ??= __kilnRequire(import.meta.url);'
