// Package mcp offers kiln to a model as tools of the Model Context Protocol. It
// is a translator in front of the Go client, and has no rights of its own.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"example.com/kiln/client"
	"example.com/kiln/client/repo"
	"example.com/kiln/cmd/kiln/internal/remote"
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
	trees   *semaphore.Weighted
	outputs outputs

	mu sync.Mutex
	// open has the sandboxes that were opened and not closed, by id.
	open map[string]*openSandbox
	// snapshots has the baseline of each snapshot that was taken, by id. Sandboxes from a snapshot share its baseline.
	snapshots map[string]*repo.Baseline
}

// maxMessageBytes bounds what is read of one request. The SDK ends the session at a longer one.
const maxMessageBytes = 16 << 20

// Serve answers one client until its input or ctx ends, and then closes the sandboxes that it left open.
func Serve(ctx context.Context, config Config, input io.Reader, output io.Writer) (err error) {
	config.Root, err = resolve(config.Root)
	if err != nil {
		return err
	}
	s := &server{Config: config, trees: semaphore.NewWeighted(maxTrees), open: map[string]*openSandbox{}, snapshots: map[string]*repo.Baseline{}}
	tools := sdk.NewServer(&sdk.Implementation{Name: "kiln", Version: config.Version}, nil)
	addRichTool(tools, "run_code", "Run a program in a new sandbox, with no network. Nothing is kept.", s.runCode)
	addTool(tools, "run_tests", "Run a local repository's tests in a new sandbox, with a patch if you like. The local files are never changed.", s.runTests)
	addTool(tools, "read_output", "Read on in an answer that was cut.", s.readOutput)
	s.addSandboxTools(tools)

	err = tools.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(input), Writer: nopWriteCloser{output}, MaxLineLength: maxMessageBytes})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	return errors.Join(err, s.closeAll(ctx))
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// cleanUpContext returns a context for undoing work once ctx has ended.
func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

func addTool[Input any](tools *sdk.Server, name, description string, call func(context.Context, Input) (string, error)) {
	addRichTool(tools, name, description, func(ctx context.Context, input Input) ([]sdk.Content, error) {
		text, err := call(ctx, input)
		return []sdk.Content{&sdk.TextContent{Text: text}}, err
	})
}

// addRichTool adds a tool whose answer may have images.
func addRichTool[Input any](tools *sdk.Server, name, description string, call func(context.Context, Input) ([]sdk.Content, error)) {
	sdk.AddTool(tools, &sdk.Tool{Name: name, Description: description},
		func(ctx context.Context, request *sdk.CallToolRequest, input Input) (*sdk.CallToolResult, any, error) {
			stop := reportProgress(ctx, request)
			defer stop()
			content, err := call(ctx, input)
			if err != nil {
				return nil, nil, errors.New(cutMiddle(err.Error(), maxStreamBytes))
			}
			return &sdk.CallToolResult{Content: content}, nil, nil
		})
}

// run submits a job and waits for it.
func (s *server) run(ctx context.Context, job jobs.Job) (jobs.Result, error) {
	return s.await(ctx, func(ctx context.Context) (jobs.Result, error) { return s.Client.Submit(ctx, job) })
}

// await submits a job or a step and waits for it. It cancels that if the model's client gives up on the call.
func (s *server) await(ctx context.Context, submit func(context.Context) (jobs.Result, error)) (jobs.Result, error) {
	submitCtx, cancel := remote.SubmitContext(ctx)
	queued, err := submit(submitCtx)
	cancel()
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
	Language string            `json:"language,omitempty" jsonschema:"python (the default), ipython (has pandas and matplotlib, and shows you plots), javascript, typescript, bash, c, cpp, java, go or rust"`
	Stdin    string            `json:"stdin,omitempty"`
	Files    map[string]string `json:"files,omitempty" jsonschema:"text files to place beside the program, by relative path"`
	Seconds  float64           `json:"timeout_seconds,omitempty" jsonschema:"30 if left out"`
}

func (s *server) runCode(ctx context.Context, input runCodeInput) ([]sdk.Content, error) {
	job := jobs.Job{
		Language: cmp.Or(input.Language, "python"), Code: jobs.Text(input.Code), Stdin: jobs.Text(input.Stdin),
		Files: map[string]jobs.Content{}, Limits: jobs.Limits{WallSeconds: jobs.Amount(input.Seconds)},
	}
	for path, text := range input.Files {
		job.Files[path] = *jobs.Text(text)
	}
	return s.answerWithDisplays(s.run(ctx, job))
}

type runTestsInput struct {
	Command   string   `json:"command" jsonschema:"a bash command, such as: python3 -m pytest --junitxml=report.xml"`
	Directory string   `json:"directory,omitempty" jsonschema:"the repository; if left out, the server's root, or with workdir or snapshot nothing"`
	Patch     string   `json:"patch,omitempty" jsonschema:"a unified diff to apply first"`
	JUnit     string   `json:"junit,omitempty" jsonschema:"a glob of the JUnit XML reports that the command writes; with it you are told which tests failed"`
	MustPass  []string `json:"must_pass,omitempty" jsonschema:"the ids of the only tests that count"`
	Seconds   float64  `json:"timeout_seconds,omitempty" jsonschema:"600 if left out"`
	machineInput
}

func (s *server) runTests(ctx context.Context, input runTestsInput) (string, error) {
	tests, err := input.tests()
	if err != nil {
		return "", err
	}
	tests.Job.Command, tests.JUnit, tests.MustPass = shell.Command(input.Command), input.JUnit, input.MustPass
	tests.Job.Limits.WallSeconds = cmp.Or(jobs.Amount(input.Seconds), tests.Job.Limits.WallSeconds)
	job, err := tests.Resolve()
	if err != nil {
		return "", err
	}
	var warnings []string
	switch {
	case input.Directory != "" || !input.hasOwnFiles():
		warnings, err = s.attach(ctx, &job, upload{dir: input.Directory, patch: input.Patch, git: input.Git})
	case input.Git:
		err = errGitWithoutDirectory
	default:
		warnings, err = repo.PatchInSandbox(ctx, &job, []byte(input.Patch))
	}
	if err != nil {
		return "", err
	}
	result, err := s.run(ctx, job)
	if repo.PatchFailed(&result) {
		return "", errors.New(result.Stderr)
	}
	text, err := s.answer(result, err)
	return describeWarnings(warnings) + text, err
}
