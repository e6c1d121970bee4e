# JavaScript and TypeScript.
from: base
apt:
  - nodejs
  - npm
  - esbuild
  - node-acorn # Parses tests, to learn where they end.
npm:
  - typescript@5.9.3
  - js-md5@0.8.3 # HumanEvalPack
