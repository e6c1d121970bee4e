package jobs_test

import (
	"encoding/json"
	"fmt"
	"log"

	"example.com/kiln/jobs"
)

// A Job is the JSON of the HTTP API and of job files. A content that is not text travels as base64.
func ExampleJob() {
	line, err := json.Marshal(jobs.Job{
		Language: "python",
		Code:     jobs.Text("print(1)"),
		Stdin:    &jobs.Content{Data: []byte{0xff, 0x00}},
		Limits:   jobs.Limits{WallSeconds: 2.5},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(string(line))
	// Output: {"language":"python","code":"print(1)","stdin":{"base64":"/wA="},"limits":{"wall_seconds":2.5}}
}

// Parse reads a job as the server does, and names the field at fault.
func ExampleParse() {
	_, err := jobs.Parse([]byte(`{"language": "python", "code": "print(input())", "stdn": "hello"}`))
	fmt.Println(err)
	// Output: stdn: unknown field; did you mean "stdin"?
}

// Check a job and fill in its defaults, without a server.
func ExampleRules_Resolve() {
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		log.Panic(err)
	}
	job, err := jobs.Rules{Languages: languages}.Resolve(jobs.Job{Language: "C++", Code: jobs.Text("int main() {}")})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(job.Language, job.Image, job.Limits.WallSeconds, job.Limits.MemoryMB)
	// Output: cpp gcc 30 2048
}

// Over gives a job what it leaves out, as a batch's defaults do.
func ExampleJob_Over() {
	defaults := jobs.Job{Language: "python", Limits: jobs.Limits{WallSeconds: 5, MemoryMB: 256}}
	job := jobs.Job{Limits: jobs.Limits{WallSeconds: 60}}.Over(defaults)
	fmt.Println(job.Language, job.Limits.WallSeconds, job.Limits.MemoryMB)
	// Output: python 60 256
}

// The status says how a program ended, and the verdict whether it was right. Good asks about both.
func ExampleResult() {
	var result jobs.Result
	if err := json.Unmarshal([]byte(`{"state": "done", "status": "ok", "verdict": "failed"}`), &result); err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Status, result.Verdict, result.Good())
	// Output: ok failed false
}
