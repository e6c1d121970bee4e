package judge0

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/api/admit"
	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

const urlEncoded = "application/x-www-form-urlencoded"

// multipartOf takes names and values in turn.
func multipartOf(fields ...string) (contentType, data string) {
	var out strings.Builder
	writer := multipart.NewWriter(&out)
	for pair := range slices.Chunk(fields, 2) {
		must(0, writer.WriteField(pair[0], pair[1]))
	}
	must(0, writer.Close())
	return writer.FormDataContentType(), out.String()
}

func translator() *handler {
	languages := must(jobs.LoadLanguages(""))
	return &handler{Config: Config{Gate: &admit.Gate{Languages: languages}}, languages: availableLanguages(languages)}
}

func TestNumbersAreTextAsInJudge0(t *testing.T) {
	for number, want := range map[string]string{
		"5": "5", "-12345678901234567890123": "-12345678901234567890123", "1.50": "1.5", "2.0": "2.0", "1e3": "1000.0",
		"1e16": "1.0e+16", "0.00001": "1.0e-05", "0.0": "0.0", "true": "t", `"5.0"`: "5.0",
	} {
		job, found := translator().translate(body{json: fmt.Appendf(nil, `{"language_id": 46, "source_code": ":", "stdin": %s, "expected_output": %[1]s}`, number)}, false)
		if found != nil || string(job.Stdin.Data) != want || string(job.ExpectedStdout.Data) != want {
			t.Errorf("%s: got %q, %v", number, job.Stdin, found)
		}
	}
}

func TestABrokenFormIsRefused(t *testing.T) {
	contentType, data := multipartOf("language_id", "46", "source_code", "echo a")
	for _, c := range [][3]string{
		{urlEncoded, "source_code=100%", "source_code"},
		{contentType, data[:len(data)-70], "multipart"},
		{contentType, "", "multipart"},
		{"multipart/form-data", data, "multipart"},
	} {
		if _, err := parseBody(c[0], []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: %v", c[1], err)
		}
	}
}

func TestManySmallItemsCostLittle(t *testing.T) {
	h := translator()
	names := func(n int) string {
		var out strings.Builder
		for i := range n {
			fmt.Fprintf(&out, `"%x":0,`, i)
		}
		return out.String()
	}
	partsType, part := multipartOf("a", "")
	part = part[:strings.LastIndex(part, "\r\n--")+2]
	for name, c := range map[string]struct {
		contentType string
		body        func(n int) string
		refused     bool
	}{
		"submissions":    {"", func(n int) string { return `{"submissions":[` + strings.Repeat("{},", n) + `{}]}` }, true},
		"ignored fields": {"", func(n int) string { return `{"submissions":[{` + names(n) + `"a":0}]}` }, false},
		"form fields":    {urlEncoded, func(n int) string { return strings.Repeat("a=&", n) }, true},
		"form parts":     {partsType, func(n int) string { return strings.Repeat(part, n/20) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 200_000, 6*costtest.MiB, func(n int) func() {
				data := []byte(c.body(n))
				return func() {
					b, err := parseBody(c.contentType, data)
					if err == nil {
						batch := must(b.batch())
						h.translate(batch[0], false)
						err = checkBatchSize(len(batch))
					}
					if (err != nil) != c.refused {
						t.Errorf("got %v", err)
					}
				}
			})
		})
	}
}

func TestAZipsEntriesAreBounded(t *testing.T) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(must(archive.Create("a")).Write(make([]byte, 100_000)))
	must(0, archive.Close())
	directory, end := bytes.Index(data.Bytes(), []byte("PK\x01\x02")), bytes.Index(data.Bytes(), []byte("PK\x05\x06"))
	// repeated lists the one file n times.
	repeated := func(n int) []byte {
		entries, last := bytes.Repeat(data.Bytes()[directory:end], n), bytes.Clone(data.Bytes()[end:])
		binary.LittleEndian.PutUint16(last[10:], uint16(n))
		binary.LittleEndian.PutUint32(last[12:], uint32(len(entries)))
		return slices.Concat(data.Bytes()[:directory], entries, last)
	}
	for n, want := range map[int]string{100: "overlap", 10 * maxZipEntries: "maximum of 65535"} {
		input := repeated(n)
		costtest.Within(t, 16*costtest.MiB, func() {
			if _, err := unzip(input); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d entries: %v", n, err)
			}
		})
	}
}

func FuzzForm(f *testing.F) {
	f.Add("echo a; echo b+c&d", "\xff\r\n--")
	f.Fuzz(func(t *testing.T, code, stdin string) {
		partsType, parts := multipartOf("source_code", code, "stdin", stdin)
		for contentType, data := range map[string]string{partsType: parts, urlEncoded: url.Values{"source_code": {code}, "stdin": {stdin}}.Encode()} {
			var s submission
			must(0, must(parseBody(contentType, []byte(data))).decode(&s))
			if string(*s.SourceCode) != code || string(*s.Stdin) != stdin {
				t.Errorf("%s: got %q and %q", contentType, *s.SourceCode, *s.Stdin)
			}
		}
	})
}

func FuzzSubmission(f *testing.F) {
	f.Add(`{"language_id": 89, "stdin": 1e3, "additional_files": "` + zipOf("run", ":") + `"}`)
	f.Add(`{"submissions": [{"language_id": "73", "source_code": "a", "compiler_options": "-O"}]}`)
	f.Add(`submissions[][language_id]=71&submissions[][source_code]=a&submissions[][language_id]=50`)
	h := translator()
	f.Fuzz(func(t *testing.T, data string) {
		b, err := parseBody(urlEncoded, []byte(data))
		if err != nil {
			return
		}
		batch, _ := b.batch()
		for _, one := range append(batch, b) {
			job, found := h.translate(one, false)
			runnable := job.Language != "" && (job.Code != nil || job.Command != nil) && len(job.Metadata) > 0
			if runnable == (len(found) > 0) {
				t.Errorf("got the job %+v and the faults %v", job, found)
			}
		}
	})
}

func FuzzSplitArguments(f *testing.F) {
	f.Add(`a "b \" c"d '' e\ f`)
	f.Fuzz(func(t *testing.T, line string) {
		arguments, err := splitArguments(line)
		var quoted string
		for _, argument := range arguments {
			quoted += "'" + strings.ReplaceAll(argument, "'", `'\''`) + "' "
		}
		if err != nil || len(quoted) > maxArgumentsBytes {
			return
		}
		if again, err := splitArguments(quoted); err != nil || !slices.Equal(again, arguments) {
			t.Errorf("%q became %q, %v", arguments, again, err)
		}
	})
}
