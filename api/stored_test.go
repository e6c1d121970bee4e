package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// Earlier versions stored values of any depth that their parser took.
func TestAStoredValueThatIsTooDeepComesAsText(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	batch := s.ok("POST /v1/batches", batchOf(3)).id()
	ids, owner := s.jobsOf(batch), storetest.Connect(t, s.OwnerURL)
	values := []string{`{"a":` + nested(9997) + "}", `{"a":` + nested(899) + "}", `{"a":"` + nested(2000) + `","a":1}`}
	for i, value := range values {
		must(owner.Exec(ctx, "update jobs set metadata = $2 where id = $1", ids[i], []byte(value)))
		outcome := jobs.Outcome{Cases: []jobs.CaseResult{{Returned: []byte(value)}}}
		must(s.Store.Finish(ctx, "w", []store.Completion{{Lease: store.Lease{JobID: ids[i]}, Outcome: outcome}}))
	}
	want := []string{`{"too_deep":` + string(must(json.Marshal(values[0]))) + "}", values[1], values[2]}
	for _, path := range []string{"/v1/jobs", "/v1/batches/" + batch + "/results", "/v1/batches/" + batch + "/results?order=finished"} {
		body := s.ok("GET "+path, "").body
		for i := range want {
			if !strings.Contains(body, `"metadata":`+want[i]) || !strings.Contains(body, `"returned":`+want[i]) {
				t.Errorf("%s lacks value %d", path, i)
			}
		}
	}
	for _, path := range []string{"", "/events", "/spec", "/audit"} {
		s.ok("GET /v1/jobs/"+ids[0]+path, "")
	}
	for _, path := range []string{"/v1/jobs/" + ids[0], "/v1/batches/" + batch} {
		if got := s.call(s.Token, "POST "+path+"/rerun", ""); got.status != http.StatusBadRequest {
			t.Errorf("a rerun of %s: %d %s", path, got.status, got.body)
		}
	}
}

func TestOnlyATransientFailureIsA503(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	ids := s.finishAs(withCases(1)(100))
	owner := storetest.Connect(t, s.OwnerURL)
	must(owner.Exec(ctx, `
		create function refuse() returns trigger language plpgsql as $$
			begin raise 'refused' using errcode = convert_from(new.name, 'UTF8'); end $$;
		create trigger refuse before insert on jobs for each row execute function refuse();
		update results set cases = substring(cases for 20)`))
	for code, status := range map[string]int{"40001": 503, "53100": 503, "25006": 503, "57P03": 503, "23514": 500, "42703": 500, "P0001": 500, "XX000": 500} {
		s.refused(s.call(s.Token, "POST /v1/jobs", `{"command":["true"],"name":"`+code+`"}`), status, "")
	}
	for _, path := range []string{"/v1/jobs/JOB", "/v1/batches/BATCH/results"} {
		s.refused(s.call(s.Token, "GET "+ids.Replace(path), ""), http.StatusInternalServerError, "")
	}
}
