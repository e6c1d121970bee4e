package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func tarOf(headers ...tar.Header) []byte {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for _, header := range headers {
		_ = writer.WriteHeader(&header)
		_, _ = writer.Write(make([]byte, header.Size))
	}
	writer.Close()
	return data.Bytes()
}

func gzipped(plain []byte) []byte {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write(plain)
	writer.Close()
	return data.Bytes()
}

func zipOf(name string, mode fs.FileMode, content string) []byte {
	var data bytes.Buffer
	writer := zip.NewWriter(&data)
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	if mode != 0 {
		header.SetMode(mode)
	}
	file, _ := writer.CreateHeader(header)
	_, _ = io.WriteString(file, content)
	writer.Close()
	return data.Bytes()
}

var valid = tarOf(
	tar.Header{Name: "./", Typeflag: tar.TypeDir},
	tar.Header{Name: "./bin/run", Mode: 0o4755, Size: 3},
	tar.Header{Name: "same", Typeflag: tar.TypeLink, Linkname: "./bin/run"},
	tar.Header{Name: "python", Typeflag: tar.TypeSymlink, Linkname: "/usr/bin/python3"},
)

func TestWalk(t *testing.T) {
	const fromTar = "bin/run -rwxr-xr-x  3;same ---------- bin/run 0;python L--------- /usr/bin/python3 0;"
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"tar":         {valid, fromTar},
		"tar.gz":      {gzipped(valid), fromTar},
		"zip":         {zipOf("a/b", 0o755, "hi"), "a/b -rwxr-xr-x  2;"},
		"zip link":    {zipOf("a", fs.ModeSymlink|0o777, "b"), "a Lrwxrwxrwx b 0;"},
		"Windows zip": {zipOf(`a\b`, 0, "hi"), "a/b -rw-r--r--  2;"},
	} {
		got := ""
		err := Walk(c.data, 1<<20, func(entry Entry, content io.Reader) error {
			n, err := io.Copy(io.Discard, content)
			got += fmt.Sprintf("%s %v %s %d;", entry.Path, entry.Mode, entry.Link, n)
			return err
		})
		if err != nil || got != c.want {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

var invalid = map[string][]byte{
	`"../up"`:     tarOf(tar.Header{Name: "../up"}),
	`"a/../../b"`: zipOf("a/../../b", 0o644, ""),
	`"../c"`:      zipOf(`..\c`, 0, ""),
	`"/etc/x"`:    tarOf(tar.Header{Name: "/etc/x"}),
	`"out/x"`:     tarOf(tar.Header{Name: "out", Typeflag: tar.TypeSymlink, Linkname: "/tmp"}, tar.Header{Name: "out/x"}),
	`"hard"`:      tarOf(tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}),
	`"device"`:    tarOf(tar.Header{Name: "device", Typeflag: tar.TypeChar}),
	`"second"`:    gzipped(tarOf(tar.Header{Name: "first", Size: 600 << 10}, tar.Header{Name: "second", Size: 600 << 10})),
	`"bomb"`:      zipOf("bomb", 0o644, strings.Repeat("0", 2<<20)),
	"damaged":     gzipped(valid)[:len(gzipped(valid))-4],
	"not a tar":   []byte("just some text"),
}

func TestRefusalsNameTheEntry(t *testing.T) {
	for want, data := range invalid {
		if err := Check(data, 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(valid)
	for _, data := range invalid {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const maxBytes = 1 << 16
		var total int64
		_ = Walk(data, maxBytes, func(entry Entry, content io.Reader) error {
			n, err := io.Copy(io.Discard, content)
			total += n
			if total > maxBytes || !filepath.IsLocal(entry.Path) || entry.Mode.IsRegular() && entry.Link != "" && !filepath.IsLocal(entry.Link) {
				t.Fatalf("let through %+v, at %d bytes", entry, total)
			}
			return err
		})
	})
}
