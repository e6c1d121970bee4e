// Makes Node report the sandbox's limits in place of the host's size, by which test runners choose their number of workers.
"use strict";

const os = require("os");
const { cpus, freemem } = os;
os.totalmem = () => MEMORY_BYTES;
os.freemem = () => Math.max(0, Math.min(freemem(), MEMORY_BYTES - process.memoryUsage().rss));
os.cpus = () => cpus().slice(0, CPU_COUNT);
if (os.availableParallelism) os.availableParallelism = () => CPU_COUNT;
if (process.constrainedMemory) process.constrainedMemory = os.totalmem;
if (process.availableMemory) process.availableMemory = os.freemem;
