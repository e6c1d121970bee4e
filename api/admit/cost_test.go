package admit_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"example.com/kiln/api/admit"
	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func repeated(entry string, count int) string { return strings.Repeat(entry+",", count-1) + entry }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write(data))
	must(0, writer.Close())
	return packed.Bytes()
}

// archiveOf returns a tar.gz of one file of zeros, whose size is a whole number of MiB.
func archiveOf(name string, size int64) []byte {
	var header bytes.Buffer
	must(0, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Size: size}))
	return append(gzipped(header.Bytes()), bytes.Repeat(gzipped(make([]byte, 1<<20)), int(size>>20))...)
}

func TestABatchOfEmptyCasesIsRefusedInASmallMultipleOfItsSize(t *testing.T) {
	costtest.Require(t)
	gate, env := newGate(t)
	for _, c := range []struct{ head, tail, field string }{
		{`{"jobs":[{"cases":[`, "]}]}", "jobs[0].cases"},
		{`{"jobs":[{}],"defaults":{"cases":[`, "]}}", "defaults.cases"},
		{`{"jobs":[{}],"job":[`, "]}", "job"},
	} {
		costtest.Linear(t, 2<<20, 20*costtest.MiB, func(size int) func() {
			body := c.head + repeated("{}", size/3) + c.tail
			return func() {
				_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(body))
				if problem := problemOf(err); problem.Field != c.field {
					t.Errorf("want the field %s, got %+v", c.field, problem)
				}
			}
		})
	}
}

func TestDefaultsThatWouldBeCopiedTooOftenAreRefusedAtOnce(t *testing.T) {
	costtest.Require(t)
	gate, env := newGate(t)
	for _, defaults := range []string{`"args":[` + repeated(`""`, 200) + "]", `"metadata":{"a":"` + strings.Repeat("x", 60_000) + `"}`} {
		body := `{"defaults":{"command":["true"],` + defaults + `},"jobs":[` + repeated("{}", jobs.MaxBatchJobs) + "]}"
		cost := costtest.Measure(func() {
			_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(body))
			if problem := problemOf(err); problem.Status != http.StatusRequestEntityTooLarge || problem.Field != "defaults" {
				t.Errorf("got %+v", problem)
			}
		})
		if cost.Allocated > 64*costtest.MiB {
			t.Errorf("the refusal allocated %d bytes", cost.Allocated)
		}
	}
}

func TestBlobsThatManyJobsNameAreReadOnce(t *testing.T) {
	costtest.Require(t)
	gate, env := newGate(t)
	const size = 8 << 20
	upload := func(data []byte) string {
		return `{"blob":"` + must(gate.Blob(t.Context(), env.Caller.Tenant.ID, bytes.NewReader(data))) + `"}`
	}
	var plain bytes.Buffer
	must(io.Copy(&plain, must(gzip.NewReader(bytes.NewReader(archiveOf("shared", size))))))
	shared := `"command":["true"],"archive":` + upload(plain.Bytes()) + `,"cases":` + upload([]byte(`{"stdin":"`+strings.Repeat("x", size)+`"}`))
	submit := func(diskMB int) error {
		_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(fmt.Sprintf(`{"jobs":[{%s,"limits":{"disk_mb":%d}}]}`, shared, diskMB)))
		return err
	}
	must(0, submit(100))
	cost := costtest.Measure(func() {
		for diskMB := range 10 {
			must(0, submit(10+diskMB))
		}
	})
	if cost.Allocated > size {
		t.Errorf("ten more jobs allocated %d bytes", cost.Allocated)
	}
	if problem := problemOf(submit(7)); problem.Field != "jobs[0].archive" {
		t.Errorf("a job whose disk is too small for the archive: %+v", problem)
	}
}

func TestArchivesPastTheAllowanceAreLeftToTheWorkers(t *testing.T) {
	gate, env := newGate(t)
	job := func(archive []byte) string {
		return `{"command":["true"],"limits":{"disk_mb":2000},"archive":` + string(must(jobs.Content{Data: archive}.MarshalJSON())) + "}"
	}
	submit := func(first []byte) error {
		_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(`{"jobs":[`+job(first)+","+job([]byte("no archive"))+"]}"))
		return err
	}
	if problem := problemOf(submit(archiveOf("small", 1<<20))); problem.Field != "jobs[1].archive" {
		t.Errorf("within the allowance: %+v", problem)
	}
	if err := submit(archiveOf(rand.Text(), 1<<30)); err != nil {
		t.Errorf("past it: %v", err)
	}
}

func TestTheLimitsHoldInDefaultsAndInBlobsOfCases(t *testing.T) {
	gate, env := newGate(t)
	withCases := func(lines string) string {
		digest := must(gate.Blob(t.Context(), env.Caller.Tenant.ID, bytes.NewReader(gzipped([]byte(lines)))))
		return `{"jobs":[{"language":"python","code":"","entry_point":"f","cases":{"blob":"` + digest + `"}}]}`
	}
	withMetadata := func(value string) string {
		return `{"defaults":{"metadata":{"a":` + value + `}},"jobs":[` + goodJob + "]}"
	}
	for _, c := range []struct{ body, want string }{
		{withMetadata(nested(jobs.MaxDepth - 1)), ""},
		{withMetadata(nested(jobs.MaxDepth)), "defaults.metadata: is nested deeper than the maximum of 256"},
		{withMetadata(nested(20_000)), "defaults: is nested deeper than the maximum of 256"},
		{withCases(`{"call":[` + nested(jobs.MaxDepth) + "]}"), ""},
		{withCases(`{"call":[]}{"call":[],"expected":` + nested(jobs.MaxDepth+1) + "}"), "jobs[0].cases[1].expected: is nested deeper"},
		{withCases(`{"call":[]}{}`), "jobs[0].cases[1].call: is missing"},
		{withCases(`{"call":[],"call":[]}`), "jobs[0].cases[0].call: is given twice"},
		{withCases(strings.Repeat(`{"call":[]}`, jobs.MaxCases+1)), "jobs[0].cases: has more than the maximum of 10000"},
		{withCases(strings.Repeat(`{"call":[`+repeated("0", 10_000)+"]}", 101)), "jobs[0].cases: have more than the maximum of 1000000"},
		{`{"name":"` + strings.Repeat("x", 1<<20) + `","jobs":[{}]}`, "name: takes the batch's own fields past the maximum"},
	} {
		_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(c.body))
		if c.want == "" && err != nil || c.want != "" && !strings.HasPrefix(problemOf(err).Detail, c.want) {
			t.Errorf("got %.300v, want %q", err, c.want)
		}
	}
}

func TestOddValuesAreStoredAsTheyWereSent(t *testing.T) {
	gate, env := newGate(t)
	ctx, tenant := t.Context(), env.Caller.Tenant.ID
	digits := strings.Repeat("9", 100_000)
	metadata := `{"big":1e999999,"long":` + digits[:5000] + `,"nul":"\u0000","half":"\ud83d"}`
	body := `{"name":"\ud83d","jobs":[{"language":"python","code":"#\ud83d","entry_point":"f","metadata":` + metadata + `,"cases":[{"call":[],"expected":` + digits + `}]}]}`
	id := must(gate.Batch(ctx, env.Caller, "", strings.NewReader(body))).ID
	job := must(env.Store.Job(ctx, tenant, must(env.Store.ResultsInOrder(ctx, tenant, id, 0, 1))[0].ID))
	cases := must(jobs.ParseCases(must(env.Store.Blob(ctx, tenant, job.Cases.Blob))))
	if string(job.Metadata) != strings.Replace(metadata, `\ud83d`, `\ufffd`, 1) || string(job.Code.Data) != "#\ufffd" || string(cases[0].Expected) != digits {
		t.Errorf("stored %.200s and %q", job.Metadata, job.Code.Data)
	}
}

func TestConcurrentLargeBatchesShareBoundedMemory(t *testing.T) {
	costtest.Require(t)
	gate, env := newGate(t)
	body := `{"jobs":[{"language":"none","code":"` + strings.Repeat("x", 8<<20) + `"}]}`
	costtest.Within(t, 320*costtest.MiB, func() {
		var callers sync.WaitGroup
		for range 24 {
			callers.Go(func() {
				_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(body))
				if problem := problemOf(err); problem.Field != "jobs[0].language" {
					t.Errorf("got %+v", problem)
				}
			})
		}
		callers.Wait()
	})
}

func TestOnlyALargeBodyWaitsForAnotherThatIsInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := func(ctx context.Context, body io.Reader) (int, func(), error) {
			data, release, err := admit.ReadBody(ctx, 1, body, jobs.MaxJobBytes)
			return len(data), release, err
		}
		sized := func(size int64) io.Reader { return io.LimitReader(&endless{text: strings.Repeat("x", 1<<16)}, size) }

		stalled, sender := io.Pipe()
		defer sender.Close()
		go func() {
			_, release, _ := read(t.Context(), io.MultiReader(sized(8<<20), stalled))
			release()
		}()
		synctest.Wait()
		size, releaseLargest, err := read(t.Context(), sized(1<<30))
		defer releaseLargest()
		if size != jobs.MaxJobBytes+1 || err != nil {
			t.Fatalf("beside a stalled client, read %d bytes: %v", size, err)
		}
		for _, want := range []int64{0, 100, 64 << 10, 1 << 20} {
			size, release, err := read(t.Context(), sized(want))
			release()
			if int64(size) != want || err != nil {
				t.Errorf("read %d bytes of %d: %v", size, want, err)
			}
		}

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			synctest.Wait()
			cancel()
		}()
		if _, _, err := read(ctx, sized(2<<20)); !errors.Is(err, context.Canceled) {
			t.Errorf("a second large body did not wait: %v", err)
		}
	})
}

func TestControlCharactersAreStoredNearTheirSize(t *testing.T) {
	gate, env := newGate(t)
	ctx, tenant := t.Context(), env.Caller.Tenant.ID
	content := jobs.Content{Data: bytes.Repeat([]byte{1}, 15_000)}
	job := jobs.Job{
		Command: []string{"true"}, Files: map[string]jobs.Content{"a": content},
		Cases: &jobs.Cases{List: []jobs.Case{{Stdin: &content}}},
	}
	stored := must(env.Store.Job(ctx, tenant, must(gate.Job(ctx, env.Caller, "", job)).ID))
	cases := must(jobs.ParseCases(must(env.Store.Blob(ctx, tenant, stored.Cases.Blob))))
	if !bytes.Equal(stored.Files["a"].Data, content.Data) || !bytes.Equal(cases[0].Stdin.Data, content.Data) {
		t.Error("the contents came back changed")
	}
	if large := count(t, env, "jobs where length(spec) > 22000") + count(t, env, "blobs where size > 22000"); large != 0 {
		t.Errorf("%d rows are much larger than their content", large)
	}
}
