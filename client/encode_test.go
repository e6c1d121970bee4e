package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

func TestHalfACharacterDoesNotCostTheBatch(t *testing.T) {
	bodies := make(chan string, 1)
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		fmt.Fprint(w, `{"id":"b"}`)
	})
	half := json.RawMessage(`"\ud83d"`)
	batch := jobs.Batch{Jobs: []jobs.Job{{
		Name: "a\xf0\x9f", Metadata: json.RawMessage("{\"text\":\"\xf0\",\"n\":1e999}"), Code: jobs.Text("\xf0"),
		Cases: &jobs.Cases{List: []jobs.Case{{Call: []json.RawMessage{half}, Expected: half}, {Call: []json.RawMessage{}}}},
	}}}
	if _, err := c.SubmitBatch(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(`{"jobs":[{"name":"a?","metadata":{"text":"?","n":1e999},"code":{"base64":"8A=="},`+
		`"cases":[{"call":["?"],"expected":"?"},{"call":[]}]}]}`, "?", "\ufffd")
	if got := <-bodies; got != want {
		t.Errorf("sent %s", got)
	}
	if job := batch.Jobs[0]; job.Name != "a\xf0\x9f" || string(job.Cases.List[0].Call[0]) != string(half) {
		t.Errorf("the caller's job became %+v", job)
	}
	if _, err := c.Submit(t.Context(), jobs.Job{Args: []string{"\xf0"}}); err == nil || !strings.Contains(err.Error(), "args") {
		t.Errorf("an argument that is not text: %v", err)
	}
}

func TestHalfACharacterDoesNotCostASandboxOrAStep(t *testing.T) {
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "{\"name\":\"a\ufffd\"}" {
			t.Errorf("sent %s", body)
		}
		fmt.Fprint(w, `{"id":"s","state":"done"}`)
	})
	job := jobs.Job{Name: "a\xf0\x9f"}
	if _, err := c.OpenSandbox(t.Context(), job); err != nil {
		t.Error(err)
	}
	if _, err := c.Exec(t.Context(), "s", job); err != nil {
		t.Error(err)
	}
}

func TestOddValuesComeBackWhole(t *testing.T) {
	values := []string{strings.Repeat("7", 8<<20), strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "\"\\u0000\u2028\"", "1e999"}
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, _ *http.Request) {
		for i, value := range values {
			fmt.Fprintf(w, `{"state":"done","cases":[{"returned":%s}],"index":%d}`+"\n", value, i)
		}
	})
	count := 0
	for line, err := range c.Results(t.Context(), "b") {
		if err != nil || string(line.Result.Cases[0].Returned) != values[line.Index] {
			t.Fatalf("result %d: %v", count, err)
		}
		count++
	}
	if count != len(values) {
		t.Errorf("got %d results", count)
	}
}

func TestA500IsNotRepeated(t *testing.T) {
	c := faulty(t, client.Config{}, func(call int, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, `{"detail":"call %d"}`, call)
	})
	_, err := c.Job(t.Context(), "j")
	for _, streamErr := range c.Results(t.Context(), "b") {
		err = errors.Join(err, streamErr)
	}
	if err == nil || err.Error() != "call 1\ncall 2" {
		t.Errorf("got %v", err)
	}
}
