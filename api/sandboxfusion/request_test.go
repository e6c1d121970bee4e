package sandboxfusion

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func TestARequestCostsLittleMoreThanItsSize(t *testing.T) {
	names := func(n int, value string) string {
		var out strings.Builder
		for i := range n {
			fmt.Fprintf(&out, `"%x":%s,`, i, value)
		}
		return out.String() + `"last":null`
	}
	for name, c := range map[string]struct {
		fields  func(n int) string
		refusal string
	}{
		"one file":       {func(n int) string { return `"files":{"a":"` + strings.Repeat("AAAA", 4*n) + `"}` }, ""},
		"stdin":          {func(n int) string { return `"stdin":"` + strings.Repeat(`1 2 3\n`, 2*n) + `"` }, ""},
		"ignored fields": {func(n int) string { return names(n, "0") }, ""},
		"files":          {func(n int) string { return `"files":{` + names(n, "null") + `}` }, "maximum of 200000"},
		"fetch_files":    {func(n int) string { return `"fetch_files":[` + strings.Repeat(`"",`, n) + `""]` }, "maximum of 256"},
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 250_000, 5*costtest.MiB, func(n int) func() {
				body := []byte(`{"language":"bash","code":"",` + c.fields(n) + `}`)
				return func() {
					if _, err := parseRequest(body); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
						t.Errorf("got %v", err)
					}
				}
			})
		})
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"language": "go_test", "code": "\ud800", "files": {"a": "YQ\u003d=", "b": null}, "fetch_files": ["./a"], "stdin": null}`))
	f.Add([]byte(`{"files": [], "fetch_files": [1]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := parseRequest(data); err != nil {
			if _, isClientsFault := errors.AsType[*jobs.FieldError](err); !isClientsFault {
				t.Errorf("%T: %v", err, err)
			}
		}
		code := strings.ToValidUTF8(string(data), "")
		r := must(parseRequest(must(json.Marshal(map[string]any{
			"language": "bash", "code": code, "files": map[string]string{"a": base64.StdEncoding.EncodeToString(data) + "\n"},
		}))))
		if string(*r.Code) != code || !bytes.Equal(r.Files["a"].Data, data) {
			t.Errorf("got %q and %q", *r.Code, r.Files["a"].Data)
		}
	})
}
