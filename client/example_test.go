package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// connect returns a client for KILN_URL and KILN_TOKEN, as the first example does.
func connect() *client.Client {
	kiln, err := client.FromEnv()
	if err != nil {
		log.Panic(err)
	}
	return kiln
}

// Run a program, and judge what it prints.
func Example() {
	kiln, err := client.FromEnv()
	if err != nil {
		log.Panic(err)
	}
	defer kiln.Close()

	result, err := kiln.Run(context.Background(), jobs.Job{
		Language:       "python",
		Code:           jobs.Text("print(6 * 7)"),
		ExpectedStdout: jobs.Text("42"),
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Status, result.Verdict, result.Stdout)
	// Output: ok passed 42
}

// A program that breaks a limit has a result like any other. An error would mean that the call failed.
func ExampleClient_Run_limits() {
	kiln := connect()
	defer kiln.Close()

	result, err := kiln.Run(context.Background(), jobs.Job{
		Language: "python",
		Code:     jobs.Text("while True: pass"),
		Limits:   jobs.Limits{WallSeconds: 0.5, MemoryMB: 128},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Status)
	// Output: timeout
}

// Call a function once for each case. The expected values never enter the sandbox.
func ExampleClient_Run_cases() {
	kiln := connect()
	defer kiln.Close()

	result, err := kiln.Run(context.Background(), jobs.Job{
		Language:   "python",
		Code:       jobs.Text("def double(n): return n * n"),
		EntryPoint: "double",
		Cases: &jobs.Cases{List: []jobs.Case{
			{Name: "two", Call: []json.RawMessage{[]byte("2")}, Expected: []byte("4")},
			{Name: "three", Call: []json.RawMessage{[]byte("3")}, Expected: []byte("6")},
		}},
	})
	if err != nil {
		log.Panic(err)
	}
	for _, c := range result.Cases {
		fmt.Printf("%s returned %s: %s\n", c.Name, c.Returned, c.Verdict)
	}
	// Output:
	// two returned 4: passed
	// three returned 9: failed
}

// A job that the server refuses gives a *jobs.Problem, which names the field.
func ExampleClient_Run_refused() {
	kiln := connect()
	defer kiln.Close()

	_, err := kiln.Run(context.Background(), jobs.Job{Language: "cobol", Code: jobs.Text("STOP RUN.")})
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		fmt.Println(problem.Status, problem.Field)
	}
	// Output: 400 language
}

// Score several answers against the same tests, and read the results in input order.
func ExampleClient_SubmitBatch() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	batch, err := kiln.SubmitBatch(ctx, jobs.Batch{
		Defaults: &jobs.Job{Language: "python", Tests: jobs.Text("assert add(2, 3) == 5")},
		Jobs: []jobs.Job{
			{Name: "sum", Code: jobs.Text("def add(a, b): return a + b")},
			{Name: "product", Code: jobs.Text("def add(a, b): return a * b")},
		},
	})
	if err != nil {
		log.Panic(err)
	}
	for line, err := range kiln.Results(ctx, batch.ID) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(line.Index, line.Result.Name, line.Result.Verdict)
	}
	// Output:
	// 0 sum passed
	// 1 product failed
}

// Upload a large input once, and name it in any number of jobs.
func ExampleClient_PutBlob() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	digest, err := kiln.PutBlob(ctx, make([]byte, 1_000_000))
	if err != nil {
		log.Panic(err)
	}
	result, err := kiln.Run(ctx, jobs.Job{Command: []string{"wc", "-c"}, Stdin: &jobs.Content{Blob: digest}})
	if err != nil {
		log.Panic(err)
	}
	fmt.Print(result.Stdout)
	// Output: 1000000
}

// Send files in, and fetch one that the job wrote.
func ExampleClient_Artifact() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	result, err := kiln.Run(ctx, jobs.Job{
		Command: []string{"sort", "-o", "sorted.txt", "words.txt"},
		Files:   map[string]jobs.Content{"words.txt": {Data: []byte("pear\napple\n")}},
		Collect: []string{"sorted.txt"},
	})
	if err != nil {
		log.Panic(err)
	}
	sorted, err := kiln.Artifact(ctx, result.ID, "sorted.txt")
	if err != nil {
		log.Panic(err)
	}
	fmt.Print(string(sorted))
	// Output:
	// apple
	// pear
}

// Print a job's output while it runs.
func ExampleClient_Events() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	job, err := kiln.Submit(ctx, jobs.Job{Command: []string{"seq", "3"}})
	if err != nil {
		log.Panic(err)
	}
	for event, err := range kiln.Events(ctx, job.ID) {
		if err != nil {
			log.Panic(err)
		}
		switch event.Type {
		case jobs.EventStdout:
			fmt.Print(event.Text)
		case jobs.EventDone:
			fmt.Println(event.Result.Status)
		}
	}
	// Output:
	// 1
	// 2
	// 3
	// ok
}

// Stop a job, whether it is queued or running.
func ExampleClient_Cancel() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	job, err := kiln.Submit(ctx, jobs.Job{Command: []string{"sleep", "600"}, Limits: jobs.Limits{WallSeconds: 600}})
	if err != nil {
		log.Panic(err)
	}
	if _, err := kiln.Cancel(ctx, job.ID); err != nil {
		log.Panic(err)
	}
	result, err := kiln.Wait(ctx, job.ID)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Status)
	// Output: cancelled
}

// Keep one sandbox for several steps. Its files and Python variables last.
func ExampleClient_OpenSandbox() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	sandbox, err := kiln.OpenSandbox(ctx, jobs.Job{Language: "python"})
	if err != nil {
		log.Panic(err)
	}
	if err := kiln.WriteFile(ctx, sandbox.ID, "number.txt", []byte("21")); err != nil {
		log.Panic(err)
	}
	for _, code := range []string{"n = int(open('number.txt').read())", "print(2 * n)"} {
		step, err := kiln.Exec(ctx, sandbox.ID, jobs.Job{Code: jobs.Text(code)})
		if err != nil {
			log.Panic(err)
		}
		fmt.Print(step.Stdout)
	}
	if _, err := kiln.CloseSandbox(ctx, sandbox.ID); err != nil {
		log.Panic(err)
	}
	// Output: 42
}

// A key of your own makes a submission safe to repeat, even after your program restarts.
func ExampleWithIdempotencyKey() {
	kiln, ctx := connect(), context.Background()
	defer kiln.Close()

	job, key := jobs.Job{Command: []string{"date"}}, client.WithIdempotencyKey("nightly-report")
	first, err := kiln.Submit(ctx, job, key)
	if err != nil {
		log.Panic(err)
	}
	second, err := kiln.Submit(ctx, job, key)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(first.ID == second.ID)
	// Output: true
}
