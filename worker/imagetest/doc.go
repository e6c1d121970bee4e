// Package imagetest has the end-to-end tests of pulled and built images, and of the bucket. `make test-images` runs them at full size.
package imagetest
