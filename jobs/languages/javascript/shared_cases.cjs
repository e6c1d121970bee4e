// Runs a program once for each case, in this one process. The agent's control.go has the protocol.
// Usage: shared_cases.cjs [--call ENTRY_POINT REPLY] FILE [ARG…]
//
// Only a run that ends well is imitated. On anything else the process exits, and kiln runs the case again in a fresh one.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { dirname, resolve, sep } = require("node:path");
const { compileFunction } = require("node:vm");
const { callIn } = require("./call_entry_point.cjs");

const CONTROL = 3;
const EXIT = new Error("the case has exited");
const giveUp = process.reallyExit.bind(process, 1);

const given = process.argv.slice(2);
const [, entryPoint, reply] = given[0] === "--call" ? given.splice(0, 3) : [];
const file = resolve(given.shift());
const directory = dirname(file);

// An ES module cannot be run twice. Its syntax fails to compile here, and the manifest may declare one without that.
if (fs.existsSync("package.json") && require(resolve("package.json")).type === "module") giveUp();
const parameters = ["exports", "require", "module", "__filename", "__dirname"];
const program = compileFunction(fs.readFileSync(file, "utf8"), parameters, { filename: file });
const firstGlobals = new Set(Reflect.ownKeys(globalThis));
const firstConsole = { ...console };
const { writeSync, writeFileSync } = fs;
const outputs = [process.stdout, process.stderr];

let stdin;
let exited = false;
let exitsCaught = 0;
let stuck;

// Descriptor 0 stays open for the next case.
const openStdin = () => fs.createReadStream(null, { fd: 0, autoClose: false, fs: { read: fs.read, close: (_, done) => done() } });
Object.defineProperty(process, "stdin", { configurable: true, enumerable: true, get: () => (stdin ??= openStdin()) });

// Ends the case's output and input. Whatever of it runs afterwards is not seen.
function endCase() {
  if (exited) return;
  exited = true;
  process.emit("exit", 0);
  if (process.exitCode) giveUp();
  for (const output of outputs) output._write = output._writev = (...more) => more.at(-1)();
  fs.writeSync = fs.writeFileSync = giveUp;
  stdin?.destroy();
}

function exit(code) {
  if (exited ? ++exitsCaught > 2 : code || process.getActiveResourcesInfo().includes("Timeout")) giveUp();
  endCase();
  // A worker, a child or a server would keep the event loop from ever running dry.
  stuck ??= setTimeout(giveUp, 100).unref();
  throw EXIT;
}

function forgetCase() {
  for (const name of Reflect.ownKeys(globalThis)) if (!firstGlobals.has(name)) delete globalThis[name];
  for (const name of Object.keys(require.cache)) if (name.startsWith(directory + sep)) delete require.cache[name];
  for (const output of outputs) for (const name of ["_write", "_writev"]) delete output[name];
  Object.assign(fs, { writeSync, writeFileSync });
  Object.assign(console, firstConsole);
  process.removeAllListeners("exit");
  stdin = stuck = process.exitCode = undefined;
  exitsCaught = 0;
  exited = false;
}

function runCase() {
  const main = Object.assign(new Module(file), { id: ".", filename: file, paths: Module._nodeModulePaths(directory) });
  process.argv = [process.argv[0], file, ...given];
  process.mainModule = entryPoint ? module : main;
  program.call(main.exports, main.exports, Module.createRequire(file), main, file, directory);
  if (entryPoint) callIn(async () => ({ default: main.exports }), entryPoint, reply);
}

process.exit = exit;
process.setUncaughtExceptionCaptureCallback(() => exited || giveUp());
process.on("beforeExit", () => {
  if (process.listenerCount("beforeExit") > 1) giveUp();
  endCase();
  clearTimeout(stuck);
  writeSync(CONTROL, `exit 0 ${process.resourceUsage().maxRSS}`);
  if (fs.readSync(CONTROL, Buffer.alloc(64)) === 0) giveUp();
  forgetCase();
  setImmediate(runCase);
});
setImmediate(runCase);
