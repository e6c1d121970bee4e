// Package mcp offers kiln to a model as tools of the Model Context Protocol. It
// is a translator in front of the Go client, and has no rights of its own.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"example.com/kiln/client"
	"example.com/kiln/client/repo"
	"example.com/kiln/internal/shell"
	"example.com/kiln/jobs"
)

// Config sets up a server.
type Config struct {
	Client *client.Client
	// Root is the directory beneath which the model may name repositories.
	Root    string
	Version string
}

type server struct {
	Config
	// open has the ids of the sandboxes that were opened and not closed.
	open  sync.Map
	trees *semaphore.Weighted
}

// maxMessageBytes bounds what is read of one request. The SDK ends the session at a longer one.
const maxMessageBytes = 16 << 20

// Serve answers one client until its input or ctx ends, and then closes the sandboxes that it left open.
func Serve(ctx context.Context, config Config, input io.Reader, output io.Writer) (err error) {
	config.Root, err = resolve(config.Root)
	if err != nil {
		return err
	}
	s := &server{Config: config, trees: semaphore.NewWeighted(maxTrees)}
	tools := sdk.NewServer(&sdk.Implementation{Name: "kiln", Version: config.Version}, nil)
	addTool(tools, "run_code", "Run a program in a new sandbox, with no network. Nothing is kept.", s.runCode)
	addTool(tools, "run_tests", "Run a local repository's tests in a new sandbox, with a patch if you like. The local files are never changed.", s.runTests)
	s.addSandboxTools(tools)

	err = tools.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(input), Writer: nopWriteCloser{output}, MaxLineLength: maxMessageBytes})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	for id := range s.open.Range {
		_, closeErr := s.Client.CloseSandbox(ctx, fmt.Sprint(id))
		err = errors.Join(err, closeErr)
	}
	return err
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// cleanUpContext returns a context for undoing work once ctx has ended.
func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

func addTool[Input any](tools *sdk.Server, name, description string, call func(context.Context, Input) (string, error)) {
	sdk.AddTool(tools, &sdk.Tool{Name: name, Description: description},
		func(ctx context.Context, request *sdk.CallToolRequest, input Input) (*sdk.CallToolResult, any, error) {
			stop := reportProgress(ctx, request)
			defer stop()
			text, err := call(ctx, input)
			if err != nil {
				return nil, nil, errors.New(cutMiddle(err.Error(), maxStreamBytes))
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, nil
		})
}

// run submits a job and waits for it. It cancels the job if the model's client gives up on it.
func (s *server) run(ctx context.Context, job jobs.Job) (jobs.Result, error) {
	queued, err := s.Client.Submit(ctx, job)
	if err != nil {
		return queued, err
	}
	result, err := s.Client.Wait(ctx, queued.ID)
	if ctx.Err() != nil {
		ctx, cancel := cleanUpContext(ctx)
		defer cancel()
		_, _ = s.Client.Cancel(ctx, queued.ID) // The caller has gone, so a failure cannot be reported.
	}
	return result, err
}

type runCodeInput struct {
	Code     string            `json:"code"`
	Language string            `json:"language,omitempty" jsonschema:"python (the default), javascript, typescript, bash, c, cpp, java, go or rust"`
	Stdin    string            `json:"stdin,omitempty"`
	Files    map[string]string `json:"files,omitempty" jsonschema:"text files to place beside the program, by relative path"`
	Seconds  float64           `json:"timeout_seconds,omitempty" jsonschema:"30 if left out"`
}

func (s *server) runCode(ctx context.Context, input runCodeInput) (string, error) {
	job := jobs.Job{
		Language: cmp.Or(input.Language, "python"), Code: jobs.Text(input.Code), Stdin: jobs.Text(input.Stdin),
		Files: map[string]jobs.Content{}, Limits: jobs.Limits{WallSeconds: jobs.Amount(input.Seconds)},
	}
	for path, text := range input.Files {
		job.Files[path] = *jobs.Text(text)
	}
	return answer(s.run(ctx, job))
}

type runTestsInput struct {
	Command     string            `json:"command" jsonschema:"a bash command, such as: python3 -m pytest --junitxml=report.xml"`
	Directory   string            `json:"directory,omitempty" jsonschema:"the repository; the server's root if left out"`
	Patch       string            `json:"patch,omitempty" jsonschema:"a unified diff to apply first"`
	JUnit       string            `json:"junit,omitempty" jsonschema:"a glob of the JUnit XML reports that the command writes; with it you are told which tests failed"`
	MustPass    []string          `json:"must_pass,omitempty" jsonschema:"the ids of the only tests that count"`
	Setup       []string          `json:"setup,omitempty" jsonschema:"bash commands that install dependencies"`
	SetupInputs []string          `json:"setup_inputs,omitempty" jsonschema:"the files, directories or globs that set-up needs, such as requirements.txt; with them it runs only once"`
	SetupAllow  []string          `json:"setup_allow,omitempty" jsonschema:"the hosts that set-up may reach"`
	Env         map[string]string `json:"env,omitempty"`
	Language    string            `json:"language,omitempty" jsonschema:"whose tools the sandbox has; python if left out"`
	Image       string            `json:"image,omitempty" jsonschema:"a registered image, in place of the language's"`
	Seconds     float64           `json:"timeout_seconds,omitempty" jsonschema:"600 if left out"`
}

func (s *server) runTests(ctx context.Context, input runTestsInput) (string, error) {
	job, err := repo.Tests{
		Job: jobs.Job{
			Command: shell.Command(input.Command), Env: input.Env, Language: input.Language, Image: input.Image,
			Limits: jobs.Limits{WallSeconds: jobs.Amount(input.Seconds)},
		},
		JUnit: input.JUnit, MustPass: input.MustPass, Setup: input.Setup, SetupInputs: input.SetupInputs, SetupAllow: input.SetupAllow,
	}.Resolve()
	if err != nil {
		return "", err
	}
	warnings, err := s.attach(ctx, &job, input.Directory, input.Patch)
	if err != nil {
		return "", err
	}
	text, err := answer(s.run(ctx, job))
	return describeWarnings(warnings) + text, err
}
