// Loaded before main.js, in which __kiln.begin and __kiln.end enclose the tests.
// It gives the proof if the process ends by the tests' own doing, with nothing failed or left waiting.
// A worker or a forked child may run main.js too, and has no __kiln.
"use strict";

const { readFileSync, writeFileSync, writeSync } = require("node:fs");
const { createRequire } = require("node:module");

const BEGIN = "globalThis.__kiln?.begin(";
const END = "globalThis.__kiln?.end(";
// esbuild puts import_ or import_node_ before the name of a module.
const TOP_LEVEL_ASSERTION = /^(console\.|import_(node_)?)?assert\d*[.(]/m;

function watch(main) {
  const source = readFileSync(main, "utf8");
  const start = source.lastIndexOf(BEGIN);
  const tests = source.slice(start);
  const lines = source.split(/\r\n|[\n\r\u2028\u2029]/);
  const firstLine = lines.findLastIndex((line) => line.includes(BEGIN)) + 1;

  let prove, failure;
  let atLastStatement = false;
  let ended = false;
  let exitedBy; // "tests" or "code"; undefined if the event loop ran dry.
  let unsettled = 0;

  const hooks = {
    begin: (reply, proof) => void (prove = () => writeFileSync(reply, proof)),
    last: () => void (atLastStatement = true),
    end: () => void (ended = true),
    settle(value) {
      if (!(value instanceof Promise)) return;
      unsettled++;
      value.finally(() => unsettled--); // A rejection stays unhandled.
    },
  };
  Object.defineProperty(globalThis, "__kiln", { value: Object.freeze(hooks) });
  // Either of code and tests may make the file an ES module, unknown to the other.
  globalThis.require ??= createRequire(main);

  const report = console.assert;
  const assert = (condition, ...message) => {
    if (!condition) failure ??= "A console.assert failed.";
    report(condition, ...message);
  };
  Object.defineProperty(console, "assert", { get: () => assert, set() {}, configurable: false });

  // A listener of the code's must not swallow what the tests throw.
  const fatal = ["uncaughtException", "unhandledRejection"].filter((event) => !tests.includes(event));
  const emit = process.emit;
  process.emit = function (event, ...details) {
    if (fatal.includes(event) && process.listenerCount(event) > 0) failure ??= `There was an ${event}: ${details[0]}`;
    return emit.call(this, event, ...details);
  };

  const lineOf = (frame) => (frame?.getFileName()?.endsWith(main) ? frame.getLineNumber() : 0);
  const calledByCode = () => callersOf(calledByCode, 8).map(lineOf).find(Boolean) < firstLine;
  const usesNodeTest = source.includes("node:test");
  const skipFault = usesNodeTest ? require("./watch_skips.cjs")(calledByCode, TOP_LEVEL_ASSERTION.test(tests)) : undefined;

  const exit = process.exit;
  process.exit = function exitAndNote(...status) {
    const line = lineOf(callersOf(exitAndNote, 1)[0]);
    // The code may have bound one of its names to process.exit, so the tests must name the exit themselves.
    exitedBy ??= line > firstLine && lines[line - 1].includes("exit") ? "tests" : "code";
    return exit.apply(process, status);
  };

  process.on("exit", (status) => {
    if (status) return;
    if (exitedBy === undefined && unsettled > 0) failure ??= "A promise of the tests never settled.";
    failure ??= skipFault?.();
    if (failure) {
      writeSync(2, failure + "\n");
      process.exitCode = 1;
    } else if (exitedBy === "tests" ? ended || atLastStatement : ended && exitedBy === undefined) {
      prove?.();
    }
  });

  if (/async|then|Promise|exit/.test(tests)) writeFileSync(main, instrument(source, start));
}

function callersOf(callee, count) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: count });
  const trace = {};
  Error.captureStackTrace(trace, callee);
  const callers = trace.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return callers;
}

// Marks the tests' last statement, and hands what their top-level calls return to settle. No line moves.
function instrument(source, start) {
  let program;
  try {
    program = require("acorn").parse(source, {
      ecmaVersion: "latest",
      allowAwaitOutsideFunction: true,
      allowHashBang: true,
      allowImportExportEverywhere: true,
      allowReturnOutsideFunction: true,
    });
  } catch {
    return source; // Node reports a syntax error better.
  }
  const end = source.lastIndexOf(END);
  const statements = program.body.filter((node) => node.start > start && node.start < end);
  const last = statements.findLast((node) => !/^(FunctionDeclaration|EmptyStatement)$/.test(node.type));
  const insertions = last ? [[last.start, ";globalThis.__kiln?.last();"]] : [];

  const visit = (node) => {
    if (node?.type === "ExpressionStatement") {
      const value = node.expression.operator === "void" ? node.expression.argument : node.expression;
      if (value.type === "CallExpression") insertions.push([value.start, "void (globalThis.__kiln?.settle ?? Boolean)("], [value.end, ")"]);
    } else if (node?.type.endsWith("Statement")) {
      [node.body, node.consequent, node.alternate, node.block].flat().forEach(visit);
    }
  };
  statements.forEach(visit);

  let done = 0;
  const pieces = insertions.sort(([a], [b]) => a - b).map(([at, text]) => source.slice(done, (done = at)) + text);
  return pieces.join("") + source.slice(done);
}

// Only the first process is watched. Workers load this too, and forked children would through execArgv.
const position = process.execArgv.indexOf(__filename);
if (position > 0) process.execArgv.splice(position - 1, 2);
if (require("node:worker_threads").isMainThread) watch(process.argv[1]);
