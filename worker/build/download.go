package build

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"example.com/kiln/internal/readerr"
	"example.com/kiln/internal/stall"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/worker/layercache"
)

const downloadStallTimeout = time.Minute

// download returns a layer whose one file is what a URL has. The build's network rules apply, and bound its size.
func (b *builder) download(ctx context.Context, address, checksum string) (layercache.Layer, error) {
	target, err := url.Parse(address)
	if err != nil {
		return layercache.Layer{}, failed("%.200q is not a URL", address)
	}
	watched, watchdog := stall.Watch(ctx, downloadStallTimeout)
	defer watchdog.Stop()
	cannotFetch := func(cause error) error {
		if wrapped, ok := errors.AsType[*url.Error](cause); ok {
			cause = wrapped.Err
		}
		return cmp.Or(context.Cause(ctx), failed("the URL %.200s cannot be fetched: %v", target.Redacted(), cause))
	}
	response, err := b.sandboxes.Get(watched, address)
	if err != nil {
		return layercache.Layer{}, cannotFetch(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return layercache.Layer{}, cannotFetch(fmt.Errorf("the server answered %d", response.StatusCode))
	}

	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // Without one, the file has the oldest time.
	header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Base(path.Join("/", target.Path)), Mode: 0o600, ModTime: cmp.Or(modified, time.Unix(0, 0))}
	if header.Name == "/" {
		header.Name = "download"
	}
	return b.keep(b.Layers.Write(b.Layers.NewBudget(), func(builder *layer.Builder) error {
		sum := sha256.New()
		body := readerr.Map(io.TeeReader(watchdog.Reader(response.Body), sum), cannotFetch)
		if err := builder.Add(header, body); err != nil {
			return err
		}
		if got := fmt.Sprintf("sha256:%x", sum.Sum(nil)); checksum != "" && got != checksum {
			return failed("the file at %.200s has the checksum %s, and not %.80s", target.Redacted(), got, checksum)
		}
		return nil
	}))
}
