package store_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestAnyBytesAreStored(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	id := admit(t, db, submission(env.Caller, 1, false))
	if queued := must(db.Result(ctx, tenant, id)); queued.State != jobs.StateQueued || !strings.Contains(queued.Waiting, "no worker") {
		t.Fatalf("with no worker, the job is %+v", queued.Progress)
	}

	completion := passed(start(t, db, 1)[0].Lease)
	completion.Outcome.SetOutput([]byte("\x00\xff\\x41"), []byte("\x00"))
	completion.Outcome.Message, completion.Outcome.CompileOutput = "a\x00", "\x00"
	completion.Outcome.Cases = []jobs.CaseResult{{Name: "\x00", Returned: []byte("null")}}
	completion.Outcome.Cases[0].SetOutput([]byte("\xfe"), nil)
	completion.Outcome.Artifacts, completion.Artifacts = []jobs.Artifact{{Path: "empty"}, {Path: "é"}}, [][]byte{nil, []byte("\x00\xff")}
	completion.Events = []jobs.AuditEvent{{Time: time.Now(), Kind: jobs.AuditCommand, Detail: map[string]any{"argv": "\x00\xff"}}}
	must(db.Finish(ctx, "w", []store.Completion{completion}))

	got := must(db.Result(ctx, tenant, id))
	if diff := cmp.Diff(completion.Outcome, got.Outcome); diff != "" {
		t.Error(diff)
	}
	if got.Name != "a\x00b" || string(got.Metadata) != `{"nul":"\u0000"}` || got.Attempts != 1 || got.Worker != "w" {
		t.Errorf("progress is %+v", got.Progress)
	}
	if data := must(db.Artifact(ctx, tenant, id, "é")); string(data) != "\x00\xff" || len(must(db.Artifact(ctx, tenant, id, "empty"))) != 0 {
		t.Errorf("artifact is %q", data)
	}
	events := must(db.Audit(ctx, tenant, id))
	if want := []jobs.AuditKind{jobs.AuditSubmitted, jobs.AuditClaimed, jobs.AuditCommand, jobs.AuditFinished}; !slices.Equal(kinds(events), want) {
		t.Fatalf("audit is %v", kinds(events))
	}
	if argv := events[2].Detail["argv"]; argv != "\x00\uFFFD" {
		t.Errorf("argv is %q", argv)
	}

	var name, status string
	var stdout []byte
	check(storetest.Connect(t, env.DatabaseURL).QueryRow(ctx, "select name, status, stdout, metadata, outcome from job_results where job_id = $1", id).
		Scan(&name, &status, &stdout, nil, nil))
	if name != `a\000b` || status != "ok" || string(stdout) != "\x00\xff\\x41" {
		t.Errorf("the view has %q, %q, %q", name, status, stdout)
	}
}

func TestTenantsSeeNothingOfEachOther(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db := env.Store
	other, _ := env.NewTenant(t, store.Tenant{Name: "other"})
	stranger := other.Tenant.ID

	sub := submission(env.Caller, 2, true)
	sub.IdempotencyKey = "key"
	batch := admit(t, db, sub)
	claims := start(t, db, 2)
	completion, running := passed(claims[0].Lease), claims[1].JobID
	completion.Outcome.Artifacts, completion.Artifacts = []jobs.Artifact{{Path: "a"}}, [][]byte{{1}}
	must(db.Finish(ctx, "w", []store.Completion{completion}))
	digest := jobs.Digest([]byte("x"))
	check(db.PutBlobs(ctx, env.Caller.Tenant.ID, map[string][]byte{digest: []byte("x")}))

	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"result":   errorOf(db.Result(ctx, stranger, completion.JobID)),
		"job":      errorOf(db.Job(ctx, stranger, completion.JobID)),
		"audit":    errorOf(db.Audit(ctx, stranger, completion.JobID)),
		"artifact": errorOf(db.Artifact(ctx, stranger, completion.JobID, "a")),
		"batch":    errorOf(db.Batch(ctx, stranger, batch)),
		"blob":     errorOf(db.Blob(ctx, stranger, digest)),
		"size":     errorOf(db.BlobSize(ctx, stranger, digest)),
		"key":      errorOf(db.Admitted(ctx, stranger, "key", sub.RequestHash)),
		"revoke":   errorOf(db.RevokeKey(ctx, stranger, env.Caller.Key.ID)),
		"cancel":   db.CancelBatch(ctx, other, batch, nil),
		"bad id":   errorOf(db.Result(ctx, stranger, "\x00'")),
	} {
		if !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", name, err)
		}
	}
	listed, _, err := db.Results(ctx, stranger, store.JobFilter{BatchID: batch}, store.Page{})
	check(err)
	batches, _, err := db.Batches(ctx, stranger, "", store.Page{})
	check(err)
	if seen := len(listed) + len(batches) + len(must(db.ResultsInOrder(ctx, stranger, batch, 0, 9))) + len(must(db.ResultsAsFinished(ctx, stranger, batch, 0))) +
		must(db.CancelJob(ctx, other, running)).Running + int(must(db.Usage(ctx, stranger, time.Time{})).Jobs); seen != 0 {
		t.Errorf("the stranger reached %d things", seen)
	}
}

func TestFinishingOrderNeverSkipsALateCommit(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	const total = 300
	batch := admit(t, db, submission(env.Caller, total, true))
	var writers sync.WaitGroup
	for share := range slices.Chunk(start(t, db, total), total/6) {
		writers.Go(func() {
			for group := range slices.Chunk(share, 3) {
				finish(t, db, group...)
			}
		})
	}
	seen, cursor := map[int]bool{}, 0
	for done := false; !done; {
		done = must(db.Batch(ctx, tenant, batch)).State == jobs.StateDone
		for _, result := range must(db.ResultsAsFinished(ctx, tenant, batch, cursor)) {
			if seen[result.Position] {
				t.Fatalf("position %d came twice", result.Position)
			}
			seen[result.Position], cursor = true, result.Order
		}
	}
	writers.Wait()
	status, want := must(db.Batch(ctx, tenant, batch)), jobs.UsageTotals{Jobs: total, WallMS: 3 * total, CPUMS: 2 * total}
	if len(seen) != total || status.Statuses[jobs.StatusOK] != total || status.Verdicts[jobs.VerdictPassed] != total || status.Usage != want {
		t.Errorf("followed %d results of %+v", len(seen), status)
	}
	if usage := must(db.Usage(ctx, tenant, time.Time{})); usage != want {
		t.Errorf("the tenant's usage is %+v", usage)
	}
}

func TestListingsPageThroughEveryMatch(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	batch := admit(t, db, submission(env.Caller, 12, true))
	for _, claim := range start(t, db, 7)[:5] {
		completion := passed(claim.Lease)
		completion.Outcome.SetOutput(bytes.Repeat([]byte("x"), 3<<20), nil)
		must(db.Finish(ctx, "w", []store.Completion{completion}))
	}
	admit(t, db, submission(env.Caller, 1, false))

	for filter, want := range map[store.JobFilter]int{
		{}: 13, {BatchID: batch}: 12, {BatchID: "nonsense"}: 0, {Name: "a\x00b"}: 13, {Name: "a"}: 0,
		{State: jobs.StateDone}: 5, {State: jobs.StateRunning}: 2, {State: jobs.StateQueued}: 6, {BatchID: batch, State: jobs.StateQueued}: 5,
		{Status: jobs.StatusOK, Verdict: jobs.VerdictPassed}: 5, {Verdict: jobs.VerdictFailed}: 0,
	} {
		var ids []string
		for page := (store.Page{Limit: 4}); ; {
			results, next, err := db.Results(ctx, tenant, filter, page)
			check(err)
			size := 0
			for _, result := range results {
				ids = append(ids, result.ID)
				size += len(result.Stdout)
			}
			if size > 8<<20 {
				t.Errorf("%+v: a page of %d bytes", filter, size)
			}
			page.Cursor = next
			if next == "" {
				break
			}
		}
		slices.Reverse(ids)
		if !slices.IsSorted(ids) || len(ids) != want || len(slices.Compact(ids)) != want {
			t.Errorf("%+v: got %q, want %d, newest first", filter, ids, want)
		}
	}
	if _, _, err := db.Results(ctx, tenant, store.JobFilter{}, store.Page{Cursor: "x"}); !errors.Is(err, store.ErrBadCursor) {
		t.Errorf("a made-up cursor: %v", err)
	}
}

func TestASearchForRareJobsGoesOnFromPageToPage(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	cancelled := func() string {
		id := admit(t, db, submission(env.Caller, 1, false))
		must(db.CancelJob(ctx, env.Caller, id))
		return id
	}
	// The two lie on either side of the first search's end.
	beyond, within := cancelled(), cancelled()
	admit(t, db, submission(env.Caller, store.MaxSearchedJobs-1, true))
	pages := func() (all [][]string) {
		for results, err := range store.Pages(func(page store.Page) ([]jobs.Result, string, error) {
			return db.Results(ctx, tenant, store.JobFilter{Status: jobs.StatusCancelled}, page)
		}) {
			var ids []string
			for _, result := range must(results, err) {
				ids = append(ids, result.ID)
			}
			all = append(all, ids)
		}
		return all
	}
	if diff := cmp.Diff([][]string{{within}, {beyond}}, pages()); diff != "" {
		t.Error(diff)
	}
	admit(t, db, submission(env.Caller, 1, false))
	if diff := cmp.Diff([][]string{nil, {within, beyond}}, pages()); diff != "" {
		t.Error(diff)
	}
}
