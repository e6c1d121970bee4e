package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/sandboxtest"
)

// hookCall is a request that the receiver leaves unanswered until the test gives it a status.
type hookCall struct {
	*http.Request
	body   []byte
	answer chan<- int
}

// receiveHooks starts a receiver, and returns its URL and a function that waits for its next request.
func receiveHooks(t *testing.T) (url string, next func() hookCall) {
	calls := make(chan hookCall, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer := make(chan int, 1)
		calls <- hookCall{r, body, answer}
		select {
		case status := <-answer:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL, func() (call hookCall) {
		t.Helper()
		select {
		case call = <-calls:
		case <-time.After(kilntest.Timeout):
			t.Fatal("no webhook came")
		}
		return call
	}
}

// pythonTool returns the Python that has the tests' packages.
func pythonTool(t *testing.T) string {
	t.Helper()
	python, _ := filepath.Abs("../../bin/tools/python/bin/python")
	if _, err := os.Stat(python); err != nil {
		sandboxtest.Missing(t, "the Python tools are not installed; `deploy/setup test` installs them")
	}
	return python
}

// verifiesInPython asks the published library, as a receiver would.
func (c hookCall) verifiesInPython(t *testing.T, secret string) bool {
	t.Helper()
	cmd := exec.Command(pythonTool(t), "-c", `
import sys
from standardwebhooks import Webhook, WebhookVerificationError
try:
    Webhook(sys.argv[1]).verify(sys.stdin.buffer.read(), dict(zip(["webhook-id", "webhook-timestamp", "webhook-signature"], sys.argv[2:])))
    print("verified")
except WebhookVerificationError:
    print("refused")`, secret, c.Header.Get("Webhook-Id"), c.Header.Get("Webhook-Timestamp"), c.Header.Get("Webhook-Signature"))
	cmd.Stdin = bytes.NewReader(c.body)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output) == "verified\n"
}

func stdoutOf(t *testing.T, command kilntest.Command) string {
	t.Helper()
	output := command.Run(t)
	if output.Code != 0 {
		t.Fatalf("kiln %s: %+v", command.Args, output)
	}
	return strings.TrimSpace(output.Stdout)
}

func bodyOf(t *testing.T, method, url, token, body string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := plainHTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(string(text))
}

func TestAWebhookOutlivesTwoRefusalsAndItsSendersDeath(t *testing.T) {
	url, next := receiveHooks(t)
	stack := kilntest.Up(t, "--slots", "1", "--webhook-allow", "127.0.0.0/8")
	job, err := stack.Client.Submit(t.Context(), jobs.Job{Language: "python", Code: jobs.Text(`print("é<>\u2028")`), Webhook: &jobs.Webhook{URL: url}})
	if err != nil {
		t.Fatal(err)
	}
	first := next()
	first.answer <- http.StatusServiceUnavailable
	// The sender is killed in the middle of a try, which is the worst moment.
	cut := next()
	stack.Kill()
	stack.Restart()
	second := next()
	second.answer <- http.StatusServiceUnavailable
	taken := next()
	taken.answer <- http.StatusOK

	id, secret := first.Header.Get("Webhook-Id"), stack.Vars["KILN_WEBHOOK_SECRET"]
	for _, call := range []hookCall{cut, second, taken} {
		if call.Method != http.MethodPost || call.Header.Get("Webhook-Id") != id || !bytes.Equal(call.body, first.body) {
			t.Errorf("another event: %v %s", call.Header, call.body)
		}
	}
	var event jobs.WebhookEvent
	route := bodyOf(t, http.MethodGet, stack.Vars["KILN_URL"]+"/v1/jobs/"+job.ID, stack.Vars["KILN_TOKEN"], "")
	if err := json.Unmarshal(taken.body, &event); err != nil || event.Type != jobs.WebhookJobDone || string(event.Data) != route {
		t.Errorf("the event is %s, and the route gives %s", taken.body, route)
	}
	kilntest.Eventually(t, "the delivery is recorded", func() bool {
		return strings.Contains(stdoutOf(t, stack.Command("webhook", "list", job.ID, "--state", "delivered")), id)
	})
	if shown := stdoutOf(t, stack.Command("webhook", "show", id)); !regexp.MustCompile(`(?s)try 3 .*503.*try 4 .*200`).MatchString(shown) {
		t.Errorf("the history is\n%s", shown)
	}
	if runs := stdoutOf(t, stack.Command("audit", "--json", "--kind", "claimed", job.ID)); len(strings.Split(runs, "\n")) != 1 || !strings.Contains(runs, job.ID) {
		t.Errorf("the job did not run once:\n%s", runs)
	}

	rotated := stdoutOf(t, stack.Command("webhook", "rotate", "--overlap", "1h"))
	stdoutOf(t, stack.Command("webhook", "redeliver", id))
	again := next()
	again.answer <- http.StatusOK
	if !taken.verifiesInPython(t, secret) || taken.verifiesInPython(t, rotated) || !again.verifiesInPython(t, secret) || !again.verifiesInPython(t, rotated) {
		t.Errorf("the signatures are wrong: %v, and after rotation %v", taken.Header, again.Header)
	}
}

func TestAFleetApartCallsBackAlertsAndCounts(t *testing.T) {
	kilntest.NeedSandboxes(t)
	url, next := receiveHooks(t)
	stack := kilntest.Up(t, "--slots", "0", "--webhook-allow", "127.0.0.1", "--alert-webhook", url+"/alert", "--alert-timeouts", "2")
	worker := stack.Command("worker", "--slots", "1", "--metrics-listen", "127.0.0.1:0").Start(t)
	worker.AwaitLog("ready")
	post := func(path, body string) string {
		return bodyOf(t, http.MethodPost, stack.Vars["KILN_URL"]+path, stack.Vars["KILN_TOKEN"], body)
	}

	const submission = `{"language_id": 46, "source_code": "echo hi", "wall_time_limit": 100, "callback_url": %q}`
	for _, refusal := range []string{
		post("/judge0/submissions", fmt.Sprintf(submission, "http://127.0.0.2/")),
		post("/v1/batches", `{"jobs": [{"command": ["true"]}], "webhook": {"url": "http://127.0.0.2/"}}`),
	} {
		if !strings.Contains(refusal, "--webhook-allow 127.0.0.2/32") {
			t.Errorf("not refused with the flag: %s", refusal)
		}
	}
	token := strings.Trim(strings.TrimPrefix(post("/judge0/submissions", fmt.Sprintf(submission, url)), `{"token":`), `"}`)
	callback := next()
	callback.answer <- http.StatusOK
	want := bodyOf(t, http.MethodGet, stack.Vars["KILN_URL"]+"/judge0/submissions/"+token+"?base64_encoded=true", stack.Vars["KILN_TOKEN"], "")
	if callback.Method != http.MethodPut || string(callback.body) != want || !strings.Contains(want, `"stdout":"aGkK"`) {
		t.Errorf("the callback is %s %s, and the route gives %s", callback.Method, callback.body, want)
	}

	post("/v1/batches", `{"defaults": {"command": ["sleep", "100"], "limits": {"wall_seconds": 0.1}}, "jobs": [{}, {}]}`)
	alert := next()
	alert.answer <- http.StatusOK
	logged := stdoutOf(t, stack.Command("audit", "--all-tenants", "--kind", "alert", "--since", "1d"))
	if alert.URL.Path != "/alert" || !bytes.Contains(alert.body, []byte(`"cause":"timeouts"`)) || !strings.Contains(logged, `cause="timeouts" count=2`) {
		t.Errorf("the alert is %s, and the log has\n%s", alert.body, logged)
	}
	id := alert.Header.Get("Webhook-Id")
	expect(t, stack.Command("webhook", "redeliver", id).Run(t), exit.CodeBadInput, "there is no delivery")
	stdoutOf(t, stack.Command("webhook", "redeliver", "--alerts", id))
	again := next()
	again.answer <- http.StatusOK
	if listed := stdoutOf(t, stack.Command("webhook", "list", "--alerts")); !bytes.Equal(again.body, alert.body) || !strings.Contains(listed, id) || strings.Contains(listed, "judge0") {
		t.Errorf("the alert came again as %s, and the list is\n%s", again.body, listed)
	}
	own := regexp.MustCompile(`http://\S+/metrics`).FindString(worker.Stderr())
	for url, line := range map[string]string{
		stack.Vars["KILN_URL"] + "/metrics": `kiln_alerts_total{cause="timeouts"} 1`, own: `kiln_worker_kills_total{reason="wall_limit"} 2`,
	} {
		if served := bodyOf(t, http.MethodGet, url, "", ""); !strings.Contains(served, line) {
			t.Errorf("%s lacks %s:\n%s", url, line, served)
		}
	}
}
