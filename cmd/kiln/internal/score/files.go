package score

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/kiln/jobs/eval"
	"example.com/kiln/jobs/records"
)

// place is where a record was read.
type place struct {
	file string
	// number is a line, a row of a Parquet file, or 0 for a directory.
	number int
	isRow  bool
}

func (p place) String() string {
	switch {
	case p.number == 0:
		return p.file
	case p.isRow:
		return fmt.Sprintf("%s: row %d", p.file, p.number)
	}
	return fmt.Sprintf("%s: line %d", p.file, p.number)
}

// source visits what a path holds. Any error gets the place that it is about.
type source struct {
	// what is "problems" or "samples".
	what   string
	record func(data []byte, at place) error
	// kattis is given the directory of a problem package, and its id.
	kattis func(files fs.FS, id string, at place) error

	found int
}

// read takes a file, stdin for "-", a problem's own directory, or a directory of any of those.
func (s *source) read(ctx context.Context, path string) error {
	before := s.found
	err := s.readPath(ctx, path, 0)
	if err == nil && s.found == before {
		return fmt.Errorf("%s: holds no %s", path, s.what)
	}
	return err
}

// maxDirectoryDepth stops a link that leads in a circle.
const maxDirectoryDepth = 8

func (s *source) readPath(ctx context.Context, path string, depth int) error {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return s.readFile(ctx, path)
	}
	has := func(name string) bool { _, err := os.Stat(filepath.Join(path, name)); return err == nil }
	switch at := (place{file: path}); {
	case has(eval.PackageFile):
		return s.readPackage(path, at)
	case filepath.Base(filepath.Clean(path)) == "submissions" && has("../"+eval.PackageFile):
		return s.readPackage(filepath.Join(path, ".."), at)
	case s.what == "problems" && (has(appsTestsFile) || has("question.txt")):
		data, err := readAPPSDirectory(path)
		if err != nil {
			return err
		}
		return s.visit(at, func() error { return s.record(data, at) })
	case depth == maxDirectoryDepth:
		return fmt.Errorf("%s: lies deeper than the maximum of %d directories", path, maxDirectoryDepth)
	}
	names, err := shardsIn(path)
	for _, name := range names {
		if err := s.readPath(ctx, filepath.Join(path, name), depth+1); err != nil {
			return err
		}
	}
	return err
}

func (s *source) visit(at place, take func() error) error {
	s.found++
	if err := take(); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	return nil
}

func (s *source) readPackage(dir string, at place) error {
	whole, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return s.visit(at, func() error { return s.kattis(os.DirFS(whole), filepath.Base(whole), at) })
}

// metadataFiles are what Hugging Face keeps beside a set's directories of shards.
var metadataFiles = []string{"dataset_infos.json", "dataset_info.json", "dataset_dict.json"}

// shardsIn lists, in natural order, a directory's subdirectories and files of records. Beside Parquet, JSON is only metadata.
func shardsIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	endings := []string{".jsonl", ".json", ".ndjson"}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".parquet") }) {
		endings = []string{".parquet"}
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, resultsSuffix) || slices.Contains(metadataFiles, name) {
			continue
		}
		info, statErr := os.Stat(filepath.Join(dir, name))
		if statErr == nil && info.IsDir() || slices.Contains(endings, filepath.Ext(strings.TrimSuffix(name, ".gz"))) {
			names = append(names, name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(padNumbers(a), padNumbers(b)) })
	return names, err
}

var digits = regexp.MustCompile(`\d+`)

// padNumbers makes names sort by their numbers. Package collate would put part-0 after part-5.
func padNumbers(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

func (s *source) readFile(ctx context.Context, path string) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	all, isParquet := recordsOf(file)
	for record, err := range all {
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		at := place{path, record.Line, isParquet}
		if err := s.visit(at, func() error { return s.record(record.Data, at) }); err != nil {
			return err
		}
	}
	return nil
}

func recordsOf(file *os.File) (_ iter.Seq2[records.Record, error], isParquet bool) {
	// A pipe cannot be read at an offset, and goes to the other reader, which says so if it is Parquet.
	if magic, _ := io.ReadAll(io.NewSectionReader(file, 0, int64(len(parquetMagic)))); string(magic) == parquetMagic {
		return readParquet(file), true
	}
	return records.ReadPython(file), false
}
