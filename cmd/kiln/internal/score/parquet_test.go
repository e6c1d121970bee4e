package score

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"example.com/kiln/internal/spool"
)

func parquetOf[Row any](t *testing.T, rows []Row, options ...parquet.WriterOption) string {
	t.Helper()
	var data bytes.Buffer
	if err := parquet.Write(&data, rows, options...); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func recordsAt(t *testing.T, path string) (all []string, err error) {
	t.Helper()
	from := source{what: "samples", record: func(data []byte, _ place) error {
		all = append(all, string(data))
		return nil
	}}
	err = from.read(t.Context(), path)
	return all, err
}

func TestParquetRowsBecomeJSON(t *testing.T) {
	type turn struct {
		Role    string  `parquet:"role"`
		Content *string `parquet:"content"`
	}
	type row struct {
		ID    uint32           `parquet:"id"`
		Turns []turn           `parquet:"turns,list"`
		Names map[int32]string `parquet:"names"`
		Last  *turn            `parquet:"last"`
		Heat  float64          `parquet:"heat"`
		Cost  int64            `parquet:"cost,decimal(2:10)"`
	}
	data := parquetOf(t, []row{
		{1<<32 - 1, []turn{{"user", new("é\n")}, {"assistant", nil}}, map[int32]string{7: "x"}, &turn{Role: "r"}, 1, -150},
		{Heat: 0.25},
	})
	got, err := recordsAt(t, writeFile(t, "rows", data))
	if diff := cmp.Diff([]string{
		`{"id":4294967295,"turns":[{"role":"user","content":"é\n"},{"role":"assistant","content":null}],"names":{"7":"x"},"last":{"role":"r","content":null},"heat":1.0,"cost":-150e-2}`,
		`{"id":0,"turns":[],"names":{},"last":null,"heat":0.25,"cost":0e-2}`,
	}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if _, err := recordsAt(t, writeFile(t, "rows", data[:len(data)/2])); !strings.Contains(fmt.Sprint(err), "cut short") {
		t.Errorf("half a file gives %v", err)
	}
}

func TestLargeColumnsOfParquet(t *testing.T) {
	type text struct {
		Plain *string `parquet:"plain,plain" json:"plain"`
		Known string  `parquet:"known,dict"  json:"known"`
	}
	type row struct {
		Texts []text `parquet:"texts,list" json:"texts"`
	}
	var rows []row
	var want []string
	for i := range 12 {
		large := strings.Repeat(fmt.Sprintf("line %02d ", i), largeChunkBytes/8/7)
		rows = append(rows, row{[]text{{&large, large}, {nil, "small"}}[:i%3]})
		line, _ := json.Marshal(rows[i])
		want = append(want, string(line))
	}
	for i, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Snappy} {
		data := parquetOf(t, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2))
		if got, err := recordsAt(t, writeFile(t, "rows", data)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s, version %d: %d rows, %v", codec, 1+i%2, len(got), err)
		}
		file, err := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		chunks := file.Metadata().RowGroups[0].Columns
		for _, chunk := range chunks {
			if openLargeTexts(file, &chunk.MetaData, parquet.LeafColumn{}) == nil {
				t.Errorf("%s: %v is left to the library", codec, chunk.MetaData.PathInSchema)
			}
		}
		damaged := []byte(data)
		damaged[chunks[0].MetaData.DataPageOffset+chunks[0].MetaData.TotalCompressedSize-1]++
		if _, err := recordsAt(t, writeFile(t, "rows", string(damaged))); err == nil {
			t.Errorf("%s: damage goes unnoticed", codec)
		}
	}
}

func TestSnappyAgreesWithTheLibrary(t *testing.T) {
	noise := make([]byte, 12*snappyWindow)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, want := range [][]byte{{}, []byte("abcabcabcabc, abcabc and abcabcabc"), bytes.Repeat([]byte("x"), 1<<20), bytes.Repeat(noise, 3)} {
		var got spool.Spool
		packed := snappy.Encode(nil, want)
		err := unpackSnappy(&got, bufio.NewReader(bytes.NewReader(packed)), int64(len(want)))
		if data, _ := io.ReadAll(got.Reader()); err != nil || !bytes.Equal(data, want) {
			t.Errorf("of %d bytes, got %d: %v", len(want), len(data), err)
		}
		got.Close()
		var cut spool.Spool
		if unpackSnappy(&cut, bufio.NewReader(bytes.NewReader(packed[:len(packed)-1])), int64(len(want))) == nil {
			t.Errorf("%d bytes are read though their end is missing", len(want))
		}
		cut.Close()
	}
}

func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestShardsAreReadInNaturalOrder(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	got, err := recordsAt(t, writeTree(t, map[string]string{
		"a/part-10.parquet": parquetOf(t, []row{{10}}), "a/part-2.parquet": parquetOf(t, []row{{2}}), "a/part-3.parquet": parquetOf(t, []row{}),
		"a/part-0.parquet": parquetOf(t, []row{{0}}), "a/info.json": "{}", "b/more.jsonl": `{"n":11}`, "b/more.jsonl_results.jsonl": "{}", "README.md": "Text.", "dataset_infos.json": "{}", ".cache/x.json": "{}",
	}))
	if diff := cmp.Diff([]string{`{"n":0}`, `{"n":2}`, `{"n":10}`, `{"n":11}`}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
