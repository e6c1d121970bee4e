package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"context"
	"errors"
	"slices"

	"example.com/kiln/internal/costtest"
)

// listedAgain returns a zip of one file whose directory lists that file count times.
func listedAgain(one []byte, count int) []byte {
	start, end := bytes.LastIndex(one, []byte("PK\x01\x02")), bytes.LastIndex(one, []byte("PK\x05\x06"))
	directory, last := bytes.Repeat(one[start:end], count), bytes.Clone(one[end:])
	binary.LittleEndian.PutUint16(last[8:], uint16(count))
	binary.LittleEndian.PutUint16(last[10:], uint16(count))
	binary.LittleEndian.PutUint32(last[12:], uint32(len(directory)))
	return bytes.Join([][]byte{one[:start], directory, last}, nil)
}

func TestBombsAreRefusedInBoundedMemory(t *testing.T) {
	var numbers []byte
	for i := range 1000 {
		numbers = fmt.Append(numbers, i*i)
	}
	comment := tarOf(tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": strings.Repeat("x", 900_000)}})
	const trailerBytes = 1024
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"a million entries": {listedAgain(zipOf("a", 0o644, ""), 1_000_000), "maximum of 200000 entries"},
		"overlapping files": {listedAgain(zipOf("a", 0o644, string(numbers)), 1000), "overlap"},
		"endless headers":   {bytes.Repeat(gzipped(comment[:len(comment)-trailerBytes]), 2000), "more headers and padding"},
		"endless padding":   {append(gzipped(valid), bytes.Repeat(gzipped(make([]byte, 1<<20)), 2000)...), "more headers and padding"},
		"a long name":       {tarOf(tar.Header{Name: strings.Repeat("n", 900_000)}), "a path may have"},
		"a deep path":       {tarOf(tar.Header{Name: strings.Repeat("d/", 200) + "f"}), "a path may have"},
	} {
		costtest.Within(t, 80*costtest.MiB, func() {
			if err := Check(c.data, 16<<30); err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 400 {
				t.Errorf("%s: %.500v", name, err)
			}
		})
	}
}

func TestAZipMayHoldZipsOfManyEntries(t *testing.T) {
	var data bytes.Buffer
	writer := zip.NewWriter(&data)
	file, _ := writer.CreateHeader(&zip.FileHeader{Name: "lib.jar", Method: zip.Store})
	_, _ = file.Write(listedAgain(zipOf("a", 0o644, ""), 2*MaxEntries))
	writer.Close()
	if err := Check(data.Bytes(), 1<<30); err != nil {
		t.Error(err)
	}
}

func TestExtendedHeadersAreNotKept(t *testing.T) {
	var headers []tar.Header
	for i := range 64 {
		headers = append(headers, tar.Header{Name: fmt.Sprint("é", i), PAXRecords: map[string]string{"comment": strings.Repeat("x", 500_000)}})
	}
	data := tarOf(headers...)
	costtest.Within(t, 16*costtest.MiB, func() {
		collect := func(Entry, io.Reader) error {
			runtime.GC()
			return nil
		}
		if err := Walk(data, 1, collect); err != nil {
			t.Error(err)
		}
	})
}

// endsAfter is a context that is cancelled once it has been checked so many times.
type endsAfter struct {
	context.Context
	checks int
}

func (c *endsAfter) Err() error {
	c.checks--
	if c.checks < 0 {
		return context.Canceled
	}
	return nil
}

func TestMeasuringStopsWhenItsContextEnds(t *testing.T) {
	const size = 8 << 20
	for name, data := range map[string][]byte{
		"a tar's file": tarOf(tar.Header{Name: "a", Size: size}),
		"a zip's file": zipOf("a", 0o644, strings.Repeat("0", size)),
		"padding":      append(gzipped(valid), gzipped(make([]byte, size))...),
		"empty files":  tarOf(slices.Repeat([]tar.Header{{Name: "a"}}, 1000)...),
	} {
		ctx := &endsAfter{Context: t.Context(), checks: 50}
		// Each read checks the context, so few checks after its end mean that few reads followed.
		if _, err := Measure(ctx, data, size+1<<20); !errors.Is(err, context.Canceled) || ctx.checks < -5 {
			t.Errorf("%s: got %v, %d checks after the end", name, err, -ctx.checks)
		}
	}
}
