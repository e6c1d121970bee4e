//go:build !race

package main

// These drivers take minutes to compile. No test needs them under the race detector, since end-to-end tests run an ordinary build.
import (
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"
)
