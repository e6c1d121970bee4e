package jobs

// MaxDepth is how deep lists and objects may nest in a JSON value that a job
// carries: its metadata, each argument of a call, an expected value and a
// returned one. The value 1 has depth 0, and [[1]] has depth 2.
//
// Python stops at about 1,000 frames, and spends two on each level when it
// pickles or copies a value. This leaves a caller half of its stack.
const MaxDepth = 256
