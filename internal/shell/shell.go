// Package shell turns a command line into the argv of a job.
package shell

// preferBash runs its first argument in bash, or in sh on an image without it.
const preferBash = `if command -v bash >/dev/null; then exec bash -c "$1"; else exec sh -c "$1"; fi`

// Command returns the argv that runs line. People and models write for bash,
// as with `source` and `[[`, and Debian's sh is dash, which has neither.
func Command(line string) []string { return []string{"sh", "-c", preferBash, "sh", line} }
