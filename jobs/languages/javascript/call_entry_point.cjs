// Calls a function of a module with the JSON arguments on stdin, and replies with its value.
"use strict";

const { readFileSync, writeFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");

const BIG = "\u0000kiln integer";

// An integer that a number cannot hold arrives as a BigInt.
function decode(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? JSON.stringify({ [BIG]: token }) : token,
  );
  return JSON.parse(marked, (_, value) => (value?.[BIG] ? BigInt(value[BIG]) : value));
}

// JSON.stringify refuses a BigInt, and would pass NaN off as null and a Set as {}.
function encode(value) {
  if (value === undefined || value === null) return "null";
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (typeof value === "string" || typeof value === "boolean") return JSON.stringify(value);
  if (typeof value !== "object") throw new TypeError(`the entry point returned a ${typeof value}, which JSON cannot hold`);
  if (typeof value.toJSON === "function") return encode(value.toJSON());
  if (Symbol.iterator in value && !(value instanceof Map)) return `[${Array.from(value, (item) => encode(item)).join(",")}]`;
  const members = (value instanceof Map ? [...value] : Object.entries(value)).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(String(name))}:${encode(member)}`).join(",")}}`;
}

function find(name, namespace) {
  const exported = namespace.default;
  for (const holder of [namespace, exported]) {
    if (holder != null && Object.hasOwn(holder, name)) return holder[name];
  }
  try {
    return globalThis.__kilnLocal();
  } catch {
    const only = exported?.default ?? exported;
    if (typeof only === "function" && /^(default|exports|\w+_default|)$/.test(only.name)) return only;
  }
}

// load returns the module's namespace.
async function callIn(load, entryPoint, reply) {
  const args = decode(readFileSync(0, "utf8"));
  const [first, ...rest] = entryPoint.split(".");
  let owner;
  let target = find(first, await load());
  for (const name of rest) {
    // A method needs an instance, as in Solution.twoSum, unless it is static.
    owner = typeof target === "function" && !Object.hasOwn(target, name) ? new target() : target;
    target = owner?.[name];
  }
  if (typeof target !== "function") throw new TypeError(`the code has no function ${entryPoint}`);
  writeFileSync(reply, encode(await target.apply(owner, args)));
  // Timers that the code left behind do not hold the case up.
  process.stdout.write("", () => process.exit());
}

module.exports = { callIn };
if (require.main === module) {
  const [file, entryPoint, reply] = process.argv.splice(2);
  callIn(() => import(pathToFileURL(resolve(file))), entryPoint, reply);
}
