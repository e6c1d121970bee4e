// Loaded before every program, so that kiln's pipes and options make no difference to it.
"use strict";

// Node queues what a full pipe does not take, and process.exit drops that queue.
// Each stream is still made on first use, since that takes time.
for (const name of ["stdout", "stderr"]) {
  const property = Object.getOwnPropertyDescriptor(process, name);
  if (!property.get) continue;
  let stream;
  const get = () => {
    if (stream) return stream;
    stream = property.get.call(process);
    // Node joins its own children by sockets. Those stay as they are.
    if (stream._handle && require("fs").fstatSync(stream.fd).isFIFO()) stream._handle.setBlocking(true);
    return stream;
  };
  Object.defineProperty(process, name, { ...property, get });
}

// Programs pass process.execArgv on. A forked child needs the stack size in it, but a worker refuses that option.
const isStackSize = (option) => String(option).startsWith("--stack-size=");
if (process.execArgv.some(isStackSize)) {
  const threads = require("worker_threads");
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [file, options], target) {
      if (Array.isArray(options?.execArgv)) {
        options = { ...options, execArgv: options.execArgv.filter((option) => !isStackSize(option)) };
      }
      return Reflect.construct(Worker, [file, options], target);
    },
  });
}
