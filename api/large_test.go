package api_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// escaped is output whose JSON is six times its size.
func escaped(size int) []byte { return bytes.Repeat([]byte{1}, size) }

func withStreams(size int) store.Completion {
	var completion store.Completion
	completion.Outcome.SetOutput(escaped(size/2), escaped(size/2))
	return completion
}

func withCases(count int) func(size int) store.Completion {
	return func(size int) (completion store.Completion) {
		for range count {
			completion.Outcome.Cases = append(completion.Outcome.Cases, jobs.CaseResult{Execution: withStreams(size / count).Outcome.Execution})
		}
		return completion
	}
}

func withArtifact(size int) store.Completion {
	return store.Completion{Outcome: jobs.Outcome{Artifacts: []jobs.Artifact{{Path: "a"}}}, Artifacts: [][]byte{escaped(size)}}
}

// finishAs ends the one job of a new batch, and returns what puts their ids into a path.
func (s *site) finishAs(completion store.Completion) *strings.Replacer {
	batch := s.ok("POST /v1/batches", batchOf(1)).id()
	completion.JobID = s.jobsOf(batch)[0]
	must(s.Store.Finish(s.t.Context(), "w", []store.Completion{completion}))
	return strings.NewReplacer("BATCH", batch, "JOB", completion.JobID)
}

// open returns the body of an answer whose headers have come.
func (s *site) open(path string) io.ReadCloser {
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, nil))
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response := must(s.http.Do(request)) //nolint:bodyclose // The caller closes it.
	if response.StatusCode != http.StatusOK {
		s.t.Errorf("%s: %s", path, response.Status)
	}
	return response.Body
}

// skim reads an answer without keeping it, and checks that it has at least so many bytes.
func (s *site) skim(body io.ReadCloser, atLeast int) {
	size, err := io.Copy(io.Discard, body)
	if err := errors.Join(err, body.Close()); err != nil || size < int64(atLeast) {
		s.t.Errorf("%d bytes, want %d or more: %v", size, atLeast, err)
	}
}

func TestALargeResultCostsItsReaderASmallMultipleOfItsBytes(t *testing.T) {
	costtest.Require(t)
	const size = 640 << 10 // It is above what a read may take with no reservation.
	s := newLoneSite(t)
	for _, c := range []struct {
		name, path string
		completion func(size int) store.Completion
		// growth is how many times its size the answer is at least.
		growth float64
	}{
		{"result", "/v1/jobs/JOB", withStreams, 6},
		{"list", "/v1/jobs?batch_id=BATCH", withStreams, 6},
		{"results", "/v1/batches/BATCH/results", withStreams, 6},
		{"followed", "/v1/batches/BATCH/results?follow=true", withStreams, 6},
		{"finished", "/v1/batches/BATCH/results?order=finished", withStreams, 6},
		{"events", "/v1/jobs/JOB/events", withStreams, 12},
		{"stdout", "/v1/jobs/JOB/stdout", withStreams, 0.5},
		{"artifact", "/v1/jobs/JOB/artifacts/a", withArtifact, 1},
		{"one case", "/v1/jobs/JOB", withCases(1), 6},
		{"many cases", "/v1/jobs/JOB", withCases(400), 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			costtest.Linear(t, size, 3*costtest.MiB+4*size, func(size int) func() {
				path := s.finishAs(c.completion(size)).Replace(c.path)
				return func() { s.skim(s.open(path), int(c.growth*float64(size))) }
			})
		})
	}
}

func TestStoringALargeResultCostsASmallMultipleOfItsBytes(t *testing.T) {
	costtest.Require(t)
	const size = 1600 << 10 // Ten times that is two streams at their default limit.
	s := newLoneSite(t)
	for _, build := range []func(int) store.Completion{withStreams, withCases(1), withArtifact} {
		costtest.Linear(t, size, 7*size, func(size int) func() {
			completion := build(size)
			return func() { s.finishAs(completion) }
		})
	}
}

// liveHeap collects twice, which empties the pools too.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReadersThatStallHoldNoMemoryAndBlockNobody(t *testing.T) {
	costtest.Require(t)
	const size, readers = 16 << 20, 6
	s := newLoneSite(t)
	ids := s.finishAs(withStreams(size))
	paths := []string{"/v1/jobs/JOB", "/v1/batches/BATCH/results", "/v1/batches/BATCH/results?order=finished"}
	stalled := make([]io.ReadCloser, readers)
	before := liveHeap()
	// The tenant's share of the budget fits three of them.
	costtest.Within(t, 12*size, func() {
		var opening sync.WaitGroup
		for i := range stalled {
			opening.Go(func() { stalled[i] = s.open(ids.Replace(paths[i%len(paths)])) })
		}
		opening.Wait()
	})
	if held := liveHeap() - before; held > size/2 {
		t.Errorf("the stalled readers hold %d bytes", held)
	}
	s.skim(s.open(ids.Replace("/v1/jobs/JOB/stdout")), size/2)
	s.skim(stalled[0], 6*size)
	for _, body := range stalled {
		body.Close()
	}
}

func TestALargeAnswerIsExact(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	var completion store.Completion
	data := bytes.Repeat([]byte(output+"é😀\"\\\x7f"), 30_000)
	completion.Outcome.SetOutput(data, bytes.ToValidUTF8(data, nil))
	completion.Outcome.Cases = []jobs.CaseResult{{Execution: completion.Outcome.Execution}}
	ids := s.finishAs(completion)
	results := []jobs.Result{must(s.client.Job(ctx, ids.Replace("JOB")))}
	for line, err := range s.client.Results(ctx, ids.Replace("BATCH")) {
		results = append(results, must(line, err).Result)
	}
	for _, result := range results {
		for _, run := range []jobs.Execution{result.Execution, result.Cases[0].Execution} {
			if !bytes.Equal(run.StdoutBytes(), data) || run.Stdout != completion.Outcome.Stdout || run.Stderr != completion.Outcome.Stderr {
				t.Error("the output has changed")
			}
		}
	}
	if lines := s.ok(ids.Replace("GET /v1/batches/BATCH/results"), "").body; len(results) != 2 || strings.ContainsAny(lines, "\u2028\x7f") {
		t.Errorf("%d results, or a line with a character that should be escaped", len(results))
	}
}

func TestALargeJobIsShownAndRerun(t *testing.T) {
	s := newSite(t)
	files := map[string]string{}
	for i := range 6000 {
		files[strconv.Itoa(i)+strings.Repeat("x", 100)] = "y"
	}
	job := `{"command":["true"],"files":` + string(must(json.Marshal(files))) + "}"
	batch := s.ok("POST /v1/batches", `{"jobs":[`+job+","+job+"]}").id()
	s.ok("POST /v1/batches/"+batch+"/cancel", "")
	again := s.ok("POST /v1/batches/"+batch+"/rerun", "").id()
	third := s.ok("POST /v1/jobs/"+s.jobsOf(again)[1]+"/rerun", "").id()
	if shown, _ := s.ok("GET /v1/jobs/"+third+"/spec", "").field("files").(map[string]any); len(shown) != len(files) {
		t.Errorf("the job has %d files", len(shown))
	}
}
