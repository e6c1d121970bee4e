// Package dist holds the scripts of `make dist`, and tests that kiln and its Go
// client work away from this source tree.
package dist
