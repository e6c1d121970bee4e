package main

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
)

func shellStep(line string) jobs.Job {
	return jobs.Job{Command: []string{"bash", "-c", line}, Limits: jobs.Limits{WallSeconds: 600}}
}

func awaitStdout(t *testing.T, process *kilntest.Process, text string) {
	t.Helper()
	kilntest.Eventually(t, "kiln prints "+text, func() bool { return process.Stdout() == text })
}

func getEvents(t *testing.T, stack *kilntest.Stack, id, lastEventID string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, stack.Vars["KILN_URL"]+"/v1/jobs/"+id+"/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + stack.Vars["KILN_TOKEN"]}, "Last-Event-Id": {lastEventID}}
	response, err := plainHTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestLiveOutput(t *testing.T) {
	t.Parallel()
	stack := kilntest.Up(t, "--slots", "2")

	exec := stack.Command("exec", "--wall-seconds", "600", "--language", "python", "-").WithStdin("import time\nprint('early')\ntime.sleep(600)").Start(t)
	awaitStdout(t, exec, "early\n")
	exec.CtrlC()
	exec.Wait()

	job := shellStep(`echo "$KEY"; printf '\n\nevent: done\n' >&2; sleep 600`)
	job.Secrets = map[string]string{"KEY": "hunter2"}
	queued, err := stack.Client.Submit(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	following := stack.Command("logs", "-f", queued.ID).Start(t)
	awaitStdout(t, following, "***\n")
	kilntest.Eventually(t, "stderr arrives", func() bool { return strings.Contains(following.Stderr(), "event: done") })
	if output := stack.Command("logs", queued.ID).Run(t); output.Code != 0 || output.Stdout != "***\n" {
		t.Errorf("logs of a running job: %+v", output)
	}
	if _, err := stack.Client.Cancel(t.Context(), queued.ID); err != nil {
		t.Fatal(err)
	}
	if output := following.Wait(); output.Code != 0 || output.Stdout != "***\n" || !strings.Contains(output.Stderr, "cancelled") {
		t.Errorf("logs -f: %+v", output)
	}
	if output := stack.Command("logs", "--json", queued.ID).Run(t); !strings.Contains(output.Stdout, `"text":"***\n"`) {
		t.Errorf("logs --json: %+v", output)
	}

	_, whole := getEvents(t, stack, queued.ID, "")
	// Bash writes line by line, so its output may come in any number of events.
	events := regexp.MustCompile(`^(id: (.+)\nevent: std(?:out|err)\ndata: \{.*\}\n\n)` +
		`(?:id: .+\nevent: std(?:out|err)\ndata: \{.*\}\n\n)+id: (.+)\nevent: done\ndata: \{.*\}\n\n$`).FindStringSubmatch(whole)
	if events == nil {
		t.Fatalf("the events are %s", whole)
	}
	first, firstID, lastID := events[1], events[2], events[3]
	if _, rest := getEvents(t, stack, queued.ID, firstID); first+rest != whole {
		t.Errorf("after the first event come %s", rest)
	}
	for id, want := range map[string]int{lastID: http.StatusNoContent, "1.-1.0": http.StatusBadRequest} {
		if status, _ := getEvents(t, stack, queued.ID, id); status != want {
			t.Errorf("after %s: status %d, want %d", id, status, want)
		}
	}
}

func TestAHeldSandboxOutlastsRedisButNotItsWorker(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	stack := kilntest.Up(t, "--slots", "0")
	kiln, ctx := stack.Client, t.Context()
	worker := stack.Command("worker", "--slots", "1").Start(t)
	worker.AwaitLog("ready")
	held, err := kiln.OpenSandbox(ctx, jobs.Job{})
	if err == nil {
		err = kiln.WriteFile(ctx, held.ID, "a/{b}", []byte("kept"))
	}
	if err != nil {
		t.Fatal(err)
	}
	redis, err := queue.Dial(stack.Vars["KILN_REDIS_URL"])
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(redis.FlushAll(ctx).Err(), redis.Close()); err != nil {
		t.Fatal(err)
	}
	if data, err := kiln.ReadFile(ctx, held.ID, "/work/a/{b}"); string(data) != "kept" {
		t.Errorf("read %q: %v", data, err)
	}

	stack.Command("tenant", "create", "other").Run(t)
	other, err := client.New(client.Config{URL: stack.Vars["KILN_URL"], Token: stack.Command("key", "create", "other").Run(t).Stdout})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	_, execErr := other.Exec(ctx, held.ID, shellStep("true"))
	_, closeErr := other.CloseSandbox(ctx, held.ID)
	var eventsErr error
	for _, eventsErr = range other.EventsSoFar(ctx, held.ID) {
		break
	}
	if !notFound(execErr) || !notFound(closeErr) || !notFound(eventsErr) {
		t.Errorf("another tenant gets %v, %v and %v", execErr, closeErr, eventsErr)
	}

	interrupted := make(chan jobs.Result, 1)
	go func() {
		result, _ := kiln.Exec(ctx, held.ID, shellStep("sleep 600"))
		interrupted <- result
	}()
	kilntest.Eventually(t, "the step runs", func() bool {
		for newest, err := range kiln.Jobs(ctx, client.JobFilter{}) {
			return err == nil && newest.ID != held.ID && newest.State == jobs.StateRunning
		}
		return false
	})
	worker.Kill()
	if _, err := kiln.Exec(ctx, held.ID, shellStep("true")); !client.IsGone(err) || !strings.Contains(err.Error(), "worker was lost") {
		t.Errorf("the next step gets %v", err)
	}
	if result := <-interrupted; result.Status != jobs.StatusInfraError || !strings.Contains(result.Message, "worker was lost") {
		t.Errorf("the step under way gets %+v", result)
	}
	// A new worker clears away what the killed one left.
	stack.Command("worker", "--slots", "1").Start(t).AwaitLog("ready")
}

func notFound(err error) bool {
	problem, ok := errors.AsType[*jobs.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}
