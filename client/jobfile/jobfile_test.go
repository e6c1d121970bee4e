package jobfile_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"example.com/kiln/client/jobfile"
	"example.com/kiln/jobs"
)

const good = `{"language":"python","code":"print( 1 )","metadata":{"n":1.50}}`

func read(t *testing.T, file string) (*jobfile.Batch, error) {
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}
	batch, err := jobfile.Read(strings.NewReader(file), jobfile.Options{Path: "f", Name: `a "b"`, Rules: &jobs.Rules{Languages: languages}})
	if err == nil {
		t.Cleanup(func() { batch.Close() })
	}
	return batch, err
}

func TestLayoutDoesNotChangeTheSubmission(t *testing.T) {
	pretty := strings.ReplaceAll(good, `,"`, ",\r\n  \"")
	for _, file := range []string{good + "\n" + good, "\ufeff[" + pretty + ",\n" + pretty + "]\n"} {
		batch, err := read(t, file)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(batch.JSON())
		if want := `{"name":"a \"b\"","jobs":[` + good + "," + good + "]}"; string(body) != want || batch.Len() != 2 {
			t.Errorf("got %s", body)
		}
	}
}

func TestFaultsNameLineFieldAndFix(t *testing.T) {
	for file, want := range map[string][]string{
		"\n\n":                    {"f: holds no job"},
		`{"jobs":[` + good + `]}`: {"f:1: this is a whole batch"},
		good + "\n\n" + `{"lnguage":"py"}` + "\n" + `{"language":"py","code":"","limits":{"pids":99999}}` + "\n{": {
			`f:3: lnguage: unknown field; did you mean "language"?`, "f:4: limits.pids: 99999 is above the maximum", "f:5: is not valid JSON",
		},
		strings.Repeat(`{"command":["x"]}`+"\n", jobs.MaxBatchJobs+1): {"f:200001: a batch holds at most 200000 jobs"},
	} {
		_, err := read(t, file)
		if !errors.As(err, new(*jobfile.Fault)) {
			t.Fatalf("%.40q: got %v", file, err)
		}
		lines := strings.Split(err.Error(), "\n")
		for i := range want {
			if len(lines) != len(want) || !strings.HasPrefix(lines[i], want[i]) {
				t.Errorf("got %q, want %q", lines, want)
			}
		}
	}
}

func TestLocateFindsTheLineOfARefusedJob(t *testing.T) {
	batch, err := read(t, good+"\n\n\n"+good)
	if err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]string{
		"jobs[1].image": "f:4: image: no", "jobs[0]": "f:1: no", "jobs[2].image": "jobs[2].image: no", "name": "name: no",
	} {
		if got := batch.Locate(&jobs.Problem{Field: field, Detail: field + ": no"}); got.Error() != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHalfACharacterDoesNotRefuseTheFile(t *testing.T) {
	batch, err := read(t, good+"\n"+`{"language":"python","code":"# \ud83d","name":"\udc00","metadata":{"text":"\ud83d"}}`)
	if err != nil || batch.Len() != 2 {
		t.Errorf("got %v", err)
	}
}

// FuzzRead checks that a file is refused with a fault, or gives a batch that the server can decode.
func FuzzRead(f *testing.F) {
	f.Add(good + "\r\n" + `{"command":["a"],"name":"\ud83d"}`)
	f.Add("\ufeff[" + good + "]")
	f.Fuzz(func(t *testing.T, file string) {
		batch, err := jobfile.Read(strings.NewReader(file), jobfile.Options{Path: "f"})
		if err != nil {
			if !errors.As(err, new(*jobfile.Fault)) {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		defer batch.Close()
		body, _ := io.ReadAll(batch.JSON())
		var decoded jobs.Batch
		if err := jobs.Decode(body, &decoded); err != nil || len(decoded.Jobs) != batch.Len() {
			t.Errorf("%d jobs became %s: %v", batch.Len(), body, err)
		}
	})
}
