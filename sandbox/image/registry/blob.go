package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
)

// CheckBlob returns nil if the user may read a blob from this repository.
func (r *Repository) CheckBlob(ctx context.Context, digest string) error {
	response, err := r.request(ctx, http.MethodHead, "/blobs/"+digest, nil)
	if err != nil {
		return explainMissingLayer(err, digest)
	}
	return response.Body.Close()
}

// Blob returns a reader of a blob, which goes on where it was if its connection breaks.
// It gives io.EOF only once all the bytes have matched the digest, and repeats any error.
func (r *Repository) Blob(ctx context.Context, digest string, size int64) io.ReadCloser {
	return &blobReader{ctx: ctx, repository: r, digest: digest, size: size, sum: sha256.New()}
}

// maxResumes bounds the connections that one blob may take.
const maxResumes = 20

type blobReader struct {
	ctx          context.Context
	repository   *Repository
	digest       string
	size, offset int64
	sum          hash.Hash

	// body is nil between two connections. opened is the offset at which the last began.
	body    io.ReadCloser
	opened  int64
	resumes int
	err     error
}

func (b *blobReader) Read(buffer []byte) (n int, _ error) {
	for n == 0 && b.err == nil && len(buffer) > 0 {
		switch {
		case b.offset == b.size:
			b.err = b.verify()
		case b.body == nil:
			b.err = b.open()
		default:
			n, b.err = b.readBody(buffer[:min(int64(len(buffer)), b.size-b.offset)])
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, b.err
}

func (b *blobReader) verify() error {
	if fmt.Sprintf("sha256:%x", b.sum.Sum(nil)) != b.digest {
		return refused("what the registry has under %s does not match that digest", b.digest)
	}
	return io.EOF
}

func (b *blobReader) open() error {
	header := http.Header{}
	if b.offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", b.offset, b.size-1))
	}
	response, err := b.repository.request(b.ctx, http.MethodGet, "/blobs/"+b.digest, header) //nolint:bodyclose // Close closes it.
	if err != nil {
		if errors.Is(err, io.EOF) {
			return brokenOff(err)
		}
		return explainMissingLayer(err, b.digest)
	}
	b.body, b.opened = response.Body, b.offset
	if response.StatusCode == http.StatusPartialContent {
		return nil
	}
	if response.ContentLength >= 0 && response.ContentLength != b.size {
		return refused("its layer %s has %d bytes, and its manifest says %d", b.digest, response.ContentLength, b.size)
	}
	// A registry need not serve ranges.
	_, err = io.CopyN(io.Discard, b.body, b.offset)
	return brokenOff(err)
}

func (b *blobReader) readBody(buffer []byte) (int, error) {
	n, err := b.body.Read(buffer)
	b.sum.Write(buffer[:n])
	b.offset += int64(n)
	if err == nil || b.offset == b.size {
		return n, nil
	}
	_ = b.Close()
	b.resumes++
	if b.offset > b.opened && b.resumes <= maxResumes && b.ctx.Err() == nil {
		return n, nil
	}
	return n, brokenOff(err)
}

// brokenOff keeps the early end of a connection from looking like the end of the blob.
func brokenOff(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("the registry broke off a layer: %w", err)
	}
	return nil
}

func (b *blobReader) Close() error {
	body := b.body
	b.body = nil
	if body == nil {
		return nil
	}
	return body.Close()
}
