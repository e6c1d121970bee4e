package worker_test

import (
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store/storetest"
)

func TestOnlyATransientRefusalOfAResultIsTriedAgain(t *testing.T) {
	r := newRig(t)
	// A sequence counts the tries, since it is not rolled back.
	must(storetest.Connect(t, r.OwnerURL).Exec(t.Context(), `
		create sequence tries;
		create function refuse() returns trigger language plpgsql security definer as $$
		declare
			wanted text := (select convert_from(name, 'UTF8') from jobs where id = new.job_id);
		begin
			if wanted = 'permanent' and new.status = 'ok' then
				raise 'never' using errcode = 'P0001';
			elsif wanted = 'transient' and nextval('tries') < 4 then
				raise 'not yet' using errcode = '40001';
			end if;
			return new;
		end $$;
		create trigger refuse before insert on results for each row execute function refuse()`))
	permanent, transient, plain := r.submit(named("permanent")), r.submit(named("transient")), r.submit(named("plain"))
	r.startWorker(echo)

	if result := r.result(permanent); result.Status != jobs.StatusInfraError || !strings.Contains(result.Message, "never") {
		t.Errorf("the job whose result is always refused came to %+v", result)
	}
	for _, id := range []string{transient, plain} {
		if result := r.result(id); result.Status != jobs.StatusOK || result.Attempts != 1 {
			t.Errorf("another job came to %+v", result)
		}
	}
}
