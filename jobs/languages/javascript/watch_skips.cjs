// node:test counts a test that is skipped or marked as todo as no failure, whoever marked it.
"use strict";

const { createHook } = require("node:async_hooks");

// Returns a function that says why the tests prove nothing, if that is so.
// calledByCode says whether the code under test made the call that is in progress.
module.exports = function watchSkips(calledByCode, hasOwnAssertions) {
  const tests = [];
  let forced = false;

  // Each test, suite and hook is an asynchronous resource. The first is the root, whose class they all share.
  const init = (_id, type, _trigger, test) => {
    if (type !== "Test") return;
    tests.push(test);
    if (tests.length > 1) return;
    const shared = Object.getPrototypeOf(test);
    for (const name of ["skip", "todo"]) {
      const mark = shared[name];
      shared[name] = function (...reason) {
        forced ||= calledByCode();
        return mark.apply(this, reason);
      };
    }
  };
  createHook({ init }).enable();

  return () => {
    if (forced) return "The code, not the tests, skipped a test.";
    const isSkipped = (test) => test.skipped || test.isTodo;
    const ran = (test) => test.parent && test.constructor.name === "Test" && !isSkipped(test);
    if (tests.some(isSkipped) && !tests.some(ran) && !hasOwnAssertions) return "Every test was skipped.";
  };
};
