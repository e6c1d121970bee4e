package dashboard_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strings"

	"example.com/kiln/jobs"
)

func (s site) mismatches() {
	const first = `[aria-label="First mismatch"] `
	expecting := func(code, expected string) jobs.Job {
		job := bash(code)
		job.ExpectedStdout = jobs.Text(expected)
		return job
	}
	tolerant := expecting("echo 1.01; echo 7", "1\n5\n")
	tolerant.Tolerance = new(0.1)
	for _, c := range []struct {
		job          jobs.Job
		want, got    string
		hasLinesView bool
	}{
		{expecting("yes | head -n 150000; echo late", strings.Repeat("y\n", 150_000)+"tardy"), "tardy", "late", false},
		{tolerant, "5", "7", false},
		{expecting(`printf 'a\xc2\xa0'`, "a"), "end of line", "‹U+00A0›", true},
		{expecting(`printf 'a\xff'`, "a\ufffd"), "\ufffd", "‹0xFF›", false},
	} {
		s.show(c.job)
		s.sees(first+`[data-tone="good"] mark`, c.want)
		s.sees(first+`[data-tone="bad"] mark`, c.got)
		if c.hasLinesView {
			s.sees(`[aria-label="Difference"] mark`, c.got)
		} else {
			s.lacks(`[aria-label="Difference"]`, "")
		}
	}

	// One is kept in the job, and one is long enough to be kept in a blob.
	s.interceptFetch(`return real().then(async (answer) => (window.leaked ||= (await answer.clone().text()).includes("hunter2"), answer))`)
	for _, padding := range []string{"", strings.Repeat("\n", 100_000)} {
		secret := expecting("echo wrong", "key hunter2"+padding)
		secret.Secrets = map[string]string{"KEY": "hunter2"}
		s.show(secret)
		s.sees(`[aria-label="Expected stdout"]`, "key ***")
		s.click(`[role="tab"]`, "Code")
		s.sees(`[aria-label="Code"]`, "echo wrong")
		s.sees(`[aria-label="Expected stdout"]`, "key ***")
	}
	held := must(s.kiln.OpenSandbox(s.ctx, jobs.Job{Secrets: map[string]string{"KEY": "hunter2"}})).ID
	s.open("/jobs/" + must(s.kiln.Exec(s.ctx, held, expecting("echo wrong", "step hunter2"))).ID)
	s.sees(`[aria-label="Expected stdout"]`, "step ***")
	must(s.kiln.CloseSandbox(s.ctx, held))
	if evaluate[bool](s.browser, "leaked") {
		s.t.Error("the secret reached the browser")
	}
}

func (s site) cases() {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(`{"stdin": "0", "expected_stdout": "0"}` + "\n" + `{"stdin": "packed input", "expected_stdout": "same\nsame\nright"}`)))
	must(0, writer.Close())
	cut := bash(`read -r line; [ "$line" = 0 ] && echo 0 || printf 'same\nsame\nwrong'`)
	cut.Cases, cut.Limits.TotalOutputBytes = &jobs.Cases{Blob: must(s.kiln.PutBlob(s.ctx, packed.Bytes()))}, 4
	s.show(cut)
	s.sees(`[aria-label="stdin"]`, "packed input")
	s.sees(`[aria-label="First mismatch"] [data-tone="bad"] mark`, "wrong")
	s.sees(".callout", "cut off")
	s.lacks(`[aria-label="Difference"]`, "")

	s.show(jobs.Job{Language: "python", Code: jobs.Text("f = lambda *x: 1"), EntryPoint: "f", Cases: &jobs.Cases{List: []jobs.Case{
		{Call: []json.RawMessage{[]byte("2.0"), []byte("[1e3]")}, Expected: []byte("0")},
	}}})
	s.sees(`[aria-label="Call"]`, "f(2.0, [1e3])")
}

func (s site) longTexts() {
	// isWhole waits until no text of the element is hidden.
	isWhole := func(selector, text string) {
		s.t.Helper()
		s.until(`((e) => e && e.scrollWidth <= e.clientWidth + 1)(%s)`, finding(selector, text))
	}
	long := strings.Repeat("long_", 45) + "end"
	checked := bash("echo 1")
	checked.Cases = &jobs.Cases{List: []jobs.Case{{Name: long}}}
	checked.Checker = &jobs.Checker{Language: "bash", Code: *jobs.Text("echo " + strings.Repeat("because ", 20) + "so; exit 1")}
	s.show(checked)
	isWhole("summary b", long)
	isWhole("summary .message", "because so")

	noisy := bash("touch " + long + " {1..1000}.z; echo start >&2; yes | head -c 400000 >&2; echo the error >&2")
	noisy.Collect = []string{long, "9*.z"}
	s.show(noisy)
	s.sees(`[aria-label="stderr"]`, "the error")
	s.until(`((box) => box.textContent.startsWith("start") && box.scrollHeight - box.scrollTop - box.clientHeight < 2)(document.querySelector('[aria-label="stderr"]'))`)
	s.click(`[role="tab"]`, "Artifacts")
	isWhole("td", long)
	s.lacks(".panel .callout", "left out")

	noisy.Collect = []string{"*"}
	s.show(noisy)
	s.click(`[role="tab"]`, "Artifacts")
	s.sees(".panel .callout", "Files were left out")
}
