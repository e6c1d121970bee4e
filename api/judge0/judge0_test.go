package judge0

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// zipOf takes names and contents in turn, and returns a zip in base64.
func zipOf(files ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for pair := range slices.Chunk(files, 2) {
		must(io.WriteString(must(archive.Create(pair[0])), pair[1]))
	}
	must(0, archive.Close())
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

func TestRoutes(t *testing.T) {
	stack := kilntest.Up(t)
	key := stack.Vars["KILN_TOKEN"]
	// call returns the status and the body on one line.
	call := func(method, path, key, body string) string {
		request := must(http.NewRequestWithContext(t.Context(), method, stack.Vars["KILN_URL"]+"/judge0"+path, strings.NewReader(body)))
		request.Close = true
		request.Header.Set("X-Auth-Token", key)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.Status[:4] + string(must(io.ReadAll(answer.Body)))
	}
	expect := func(got, pattern string) {
		t.Helper()
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("got %s\nwant %s", got, pattern)
		}
	}

	const bash = `"language_id": 46, "source_code": `
	for fields, want := range map[string]string{
		`"language_id": "71", "source_code": "print(input())", "stdin": "a", "expected_output": "a \n\n", "cpu_time_limit": null`: `^201 {"compile_output":null,"memory":\d+,"message":null,"status":{"id":3,"description":"Accepted"},"stderr":null,"stdout":"a\\n","time":"\d+\.\d+","token":"[0-9a-f-]{14}4`,

		bash + `"echo ' a'", "expected_output": "a"`:                                             `"Wrong Answer"`,
		bash + `"exit 4", "expected_output": ""`:                                                 `"Exited with error status 4".*\(NZEC\)`,
		bash + `"kill -SEGV $$"`:                                                                 `"id":7,`,
		bash + `"sleep 60", "wall_time_limit": "0.2"`:                                            `"Time Limit Exceeded"`,
		bash + `"yes", "max_file_size": 1`:                                                       `"id":8,`,
		bash + `"echo $2", "command_line_arguments": "a 'b $c'"`:                                 `"stdout":"b \$c\\n"`,
		bash + `"printf '\\xff'"`:                                                                `^201 {"token":"[^"]+","error":".*base64_encoded=true`,
		bash + `"cat d/a", "additional_files": "` + zipOf("d/", "", "d/a", "x") + `"`:            `"stdout":"x"`,
		`"language_id": 89, "additional_files": "` + zipOf("run", "python3 -c 'print(1)'") + `"`: `"stdout":"1\\n"`,

		`"language_id": 50, "source_code": "int main() { return CODE; }", "compiler_options": "-O0 -DCODE=5"`: `status 5"`,
		`"language_id": 54, "source_code": "int main() { return CODE; }"`:                                     `^201 {"compile_output":".*CODE.*"memory":null,.*"Compilation Error".*"time":null`,

		`"stdin": ""`:                                                                       `^422 {"language_id":\["can't be blank"\],"source_code":`,
		`"language_id": 59, "source_code": "a"`:                                             `^422 .*id 59 doesn't exist`,
		bash + `":", "wall_time_limit": 1e9`:                                                `^422 {"wall_time_limit":.*maximum`,
		bash + `":", "memory_limit": "much"`:                                                `^422 {"memory_limit":\["is not a number`,
		bash + `":", "number_of_runs": 2`:                                                   `^422 {"number_of_runs":`,
		bash + `":", "stack_limit": 100`:                                                    `^422 {"stack_limit":`,
		bash + `":", "enable_network": true`:                                                `^422 {"enable_network":`,
		bash + `":", "compiler_options": "-O3"`:                                             `^422 {"compiler_options":`,
		bash + `":", "callback_url": "ftp://example.com"`:                                   `^422 {"callback_url":`,
		bash + `":", "additional_files": "` + zipOf("../a", "") + `"`:                       `^422 {"additional_files":.*leaves`,
		bash + `":", "additional_files": "` + zipOf("main.sh", "") + `"`:                    `^422 {"additional_files":.*source_code goes`,
		bash + `":", "additional_files": "` + zipOf("a", strings.Repeat("0", 11<<20)) + `"`: `^422 {"additional_files":.*more than`,
	} {
		expect(call("POST", "/submissions/?wait=true", key, "{"+fields+"}"), want)
	}
	expect(call("POST", "/submissions?wait=true&fields=status_id,exit_code", key, `{"language_id": 71, "source_code": "b'x' * 2**29"}`), `^201 {"exit_code":137,"status_id":11}$`)

	batch := call("POST", "/submissions/batch?base64_encoded=true", key, `{"submissions": [{`+bash+`"ZWNo\nbyBh\n"}, {`+bash+`"?"}]}`)
	expect(batch, `^201 \[{"token":"[^"]+"},{"source_code":\["is not valid base64"\]}\]$`)
	token := strings.Split(batch, `"`)[3]
	must(stack.Client.Wait(t.Context(), idOf(token)))
	native := must(stack.Client.Run(t.Context(), jobs.Job{Command: []string{"true"}}))
	expect(call("GET", "/submissions/batch?base64_encoded=true&fields=stdout&tokens=nonsense,"+token+","+tokenOf(native.ID), key, ""), `^200 {"submissions":\[null,{"stdout":"YQo="},null\]}$`)
	expect(call("GET", "/submissions/"+token+"?fields=*", key, ""), `"cpu_time_limit":"5.0".*"finished_at":"[-\d]+T[:\d]+\.\d{3}Z".*"language":{"id":46,.*"memory_limit":128000,.*"source_code":"echo a"`)
	expect(call("GET", "/submissions/"+token+"?fields=time,colour", key, ""), `^400 .*\[colour\]`)
	expect(call("GET", "/submissions/nonsense", key, ""), `^404 `)
	expect(call("DELETE", "/submissions/"+token, key, ""), `^400 `)
	expect(call("POST", "/submissions/batch", key, `{"submissions": []}`), `^400 `)
	expect(call("POST", "/submissions/batch", key, `{"submissions": [{}]}`), `^422 \[{`)
	expect(call("GET", "/languages/71", key, ""), `"source_file":"main.py"`)
	expect(call("GET", "/statuses", "wrong", ""), `^401 `)
	expect(call("GET", "/statuses?X-Auth-Token="+key, "", ""), `^200 .*{"id":14,"description":"Exec Format Error"}\]$`)
	if strings.Contains(stack.Stderr(), key) {
		t.Error("the key is in the log")
	}
}

func TestKilnsOwnFailureIsNoVerdict(t *testing.T) {
	for status, want := range map[jobs.Status]statusID{
		jobs.StatusInfraError: internalError, jobs.StatusCancelled: internalError,
		jobs.StatusSandboxCrash: errorOther, jobs.StatusCompileTimeout: compilationError,
	} {
		result := jobs.Result{Progress: jobs.Progress{State: jobs.StateDone}, Outcome: jobs.Outcome{Execution: jobs.Execution{Status: status}}}
		if got := outcomeOf(result).status; got != want {
			t.Errorf("%s is %d, want %d", status, got, want)
		}
	}
}

func TestSplitArguments(t *testing.T) {
	got, err := splitArguments(` a  "b \" c"d '' e\ f '\' `)
	if want := []string{"a", `b " cd`, "", "e f", `\`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := splitArguments(`"a`); err == nil {
		t.Error("an open quote is accepted")
	}
}

func TestAWaitThatIsCutShortIsNoVerdict(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "0")
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, stack.Vars["KILN_URL"]+"/judge0/submissions?wait=true",
		strings.NewReader(`{"language_id": 46, "source_code": ":"}`)))
	request.Close = true
	request.Header.Set("X-Auth-Token", stack.Vars["KILN_TOKEN"])
	status := make(chan int, 1)
	go func() {
		answer := must(http.DefaultClient.Do(request)) //nolint:bodyclose // The next line does.
		defer answer.Body.Close()
		status <- answer.StatusCode
	}()
	kilntest.Eventually(t, "the job is in", func() bool {
		for _, err := range stack.Client.Jobs(t.Context(), client.JobFilter{}) {
			return err == nil
		}
		return false
	})
	stack.Stop()
	if got := <-status; got != http.StatusServiceUnavailable {
		t.Errorf("got %d", got)
	}
}

func TestACallbackLeavesOutWhatIsTooLarge(t *testing.T) {
	var result jobs.Result
	result.State, result.Status = jobs.StateDone, jobs.StatusOK
	result.SetOutput(make([]byte, maxCallbackBytes), []byte("\xff"))
	body := string(must(Callback(result)))
	for _, want := range []string{`"omitted":["stdout"]`, `"stdout":null`, `"stderr":"/w=="`, `"description":"Accepted"`} {
		if !strings.Contains(body, want) {
			t.Errorf("%.500s lacks %s", body, want)
		}
	}
}
