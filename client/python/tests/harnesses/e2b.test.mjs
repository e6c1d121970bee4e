// E2B's published SDKs for JavaScript against kiln. test_e2b_interpreter.py runs this.
import assert from "node:assert/strict";
import test from "node:test";

import { Sandbox as Interpreter } from "@e2b/code-interpreter";
import { CommandExitError, FileNotFoundError, Sandbox, TimeoutError } from "e2b";

async function create(t, kind, options) {
  const sandbox = await kind.create({ requestTimeoutMs: 900_000, ...options });
  t.after(() => sandbox.kill());
  return sandbox;
}

test("commands and terminals", async (t) => {
  const s = await create(t, Sandbox, { envs: { A: "é" } });
  assert.equal((await s.commands.run("echo $A $(sudo whoami)")).stdout, "é root\n");
  await assert.rejects(s.commands.run("exit 3"), (error) => error instanceof CommandExitError && error.exitCode === 3);
  await assert.rejects(s.commands.run("sleep 600", { timeoutMs: 500 }), TimeoutError);

  const cat = await s.commands.run("cat", { background: true, stdin: true });
  await s.commands.sendStdin(cat.pid, "typed");
  await s.commands.closeStdin(cat.pid);
  assert.equal((await cat.wait()).stdout, "typed");

  let seen = "";
  const terminal = await s.pty.create({ cols: 111, rows: 30, onData: (data) => (seen += Buffer.from(data)) });
  await s.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(seen, /30 111/);
});

test("files", async (t) => {
  const s = await create(t, Sandbox);
  await s.files.write([{ path: "a/one", data: "1" }, { path: "a/b/two", data: new Uint8Array([255]).buffer }]);
  assert.deepEqual((await s.files.list("a", { depth: 2 })).map((entry) => entry.name), ["b", "two", "one"]);
  assert.deepEqual([...(await s.files.read("a/b/two", { format: "bytes" }))], [255]);
  assert.equal((await s.files.getInfo("a/one")).size, 1);
  assert.equal(await (await fetch(await s.downloadUrl("a/one"))).text(), "1");
  await assert.rejects(s.files.read("absent"), FileNotFoundError);

  const { promise, resolve } = Promise.withResolvers();
  const watcher = await s.files.watchDir("a", resolve, { recursive: true });
  await s.files.remove("a/b/two");
  const event = await promise;
  assert.deepEqual([event.name, event.type], ["b/two", "remove"]);
  await watcher.stop();
});

test("lifetime", async (t) => {
  const metadata = { "odd key": "a&b=100%+é" };
  const s = await create(t, Sandbox, { metadata });
  await s.files.write("file", "kept");
  await s.setTimeout(900_000);
  assert.equal(await s.pause(), true);
  const [listed] = await Sandbox.list({ query: { metadata, state: ["paused"] } }).nextItems();
  assert.equal(listed.sandboxId, s.sandboxId);
  await Sandbox.connect(s.sandboxId);

  const { snapshotId } = await s.createSnapshot();
  for (const copy of [await Sandbox.create(snapshotId), ...(await s.fork())]) {
    assert.equal(await copy.files.read("file"), "kept");
    await copy.kill();
    assert.equal(await copy.isRunning(), false);
  }
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
});

test("the code interpreter", async (t) => {
  const s = await create(t, Interpreter);
  const context = await s.createCodeContext();
  await s.runCode("import matplotlib.pyplot as plt; x = 20", { context });
  const run = await s.runCode("print('a'); plt.plot([1, 2]); plt.show(); x + 1", { context });
  assert.deepEqual([run.logs.stdout, run.text, run.results[0].chart.type], [["a\n"], "21", "line"]);
  assert.ok(run.results[0].png);
  assert.equal((await s.runCode("x")).error.name, "NameError");
});
