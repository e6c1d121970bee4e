package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/client"
	"example.com/kiln/client/repo"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/jobs"
)

func (s *server) addSandboxTools(tools *sdk.Server) {
	addTool(tools, "sandbox_open", "Open a sandbox whose files, Python variables and processes last from step to step. Returns its id.", s.openSandbox)
	addRichTool(tools, "sandbox_run_code", "Run code in a sandbox. Python's variables last.", s.runCodeIn)
	addTool(tools, "sandbox_run", "Run a bash command in a sandbox.", s.runIn)
	addTool(tools, "sandbox_write_file", "Write a text file in a sandbox.", s.writeFile)
	addTool(tools, "sandbox_read_file", "Read a text file of a sandbox, or a range of its lines.", s.readFile)
	addTool(tools, "sandbox_edit_file", "Replace old_text, which must occur exactly once, in a file of a sandbox.", s.editFile)
	addTool(tools, "sandbox_diff", "Get the changes in a sandbox's working directory as a patch for git apply.", s.diff)
	addTool(tools, "sandbox_process", "Start a background process (command), or type into or signal one (pid). Returns its new output. With neither, lists them.", s.process)
	addTool(tools, "sandbox_request", "Send an HTTP request to a port of a sandbox.", s.request)
	addTool(tools, "sandbox_snapshot", "Save a sandbox's files and processes for a day. Returns an id for sandbox_open and run_tests.", s.snapshot)
	addTool(tools, "sandbox_close", "Close a sandbox.", s.closeSandbox)
}

// openSandbox is what the server keeps of a sandbox that it has opened.
type openSandbox struct {
	// baseline has the files that the sandbox started with. If it is nil, noBaseline says why.
	baseline   *repo.Baseline
	noBaseline error
	// files is locked while a file is changed, since a model may make several edits at once.
	files sync.Mutex
	// cursors maps the pid of each background process to the end of the output that the model has had.
	cursors sync.Map
}

// release removes a sandbox's baseline, unless a snapshot shares it.
func (s *server) release(opened *openSandbox) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened == nil || opened.baseline == nil || slices.Contains(slices.Collect(maps.Values(s.snapshots)), opened.baseline) {
		return nil
	}
	return opened.baseline.Close()
}

var errNotOpen = errors.New("this server has no such sandbox open; use an id from sandbox_open")

// find returns nil for a sandbox that this server does not have open.
func (s *server) find(id string) *openSandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

func (s *server) lockFiles(id string) (unlock func()) {
	opened := s.find(id)
	if opened == nil {
		return func() {}
	}
	opened.files.Lock()
	return opened.files.Unlock
}

type openInput struct {
	Directory   string  `json:"directory,omitempty" jsonschema:"a local directory to copy into it"`
	IdleSeconds float64 `json:"idle_seconds,omitempty" jsonschema:"it closes after this long unused; 300 if left out"`
	machineInput
}

func (input openInput) spec() (jobs.Job, error) {
	if input.Git && input.Directory == "" {
		return jobs.Job{}, errGitWithoutDirectory
	}
	tests, err := input.tests()
	if err != nil {
		return jobs.Job{}, err
	}
	spec, err := tests.Resolve()
	spec.Limits = tests.Job.Limits // A step does not get the time of a whole test suite.
	spec.IdleSeconds = jobs.Amount(input.IdleSeconds)
	if spec.Snapshot == "" {
		spec.Language = cmp.Or(spec.Language, "python")
	}
	return spec, err
}

func (s *server) openSandbox(ctx context.Context, input openInput) (string, error) {
	spec, err := input.spec()
	if err != nil {
		return "", err
	}
	opened := &openSandbox{}
	// A sandbox works without a baseline, so only sandbox_diff reports a failure to make one.
	startWith := func(tree *repo.Tree) {
		if !input.hasOwnFiles() {
			opened.baseline, opened.noBaseline = repo.NewBaseline(ctx, tree)
		}
	}
	var warnings []string
	if input.Directory == "" {
		opened.baseline = s.baselineOf(input.Snapshot)
		startWith(nil)
	} else {
		warnings, err = s.attach(ctx, &spec, upload{dir: input.Directory, git: input.Git, inspect: startWith})
	}
	if err != nil {
		return "", errors.Join(err, s.release(opened))
	}
	id, err := s.start(ctx, spec, opened, input.hasOwnFiles() && opened.baseline == nil)
	if err != nil {
		return "", errors.Join(err, s.release(opened))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[id] = opened
	return describeWarnings(warnings) + id, nil
}

// start opens a sandbox. It waits for one that has a set-up, so that a failure of that is reported with its
// output, and for one whose baseline it must capture.
func (s *server) start(ctx context.Context, spec jobs.Job, opened *openSandbox, capture bool) (id string, err error) {
	submitCtx, cancel := remote.SubmitContext(ctx)
	queued, err := s.Client.OpenSandbox(submitCtx, spec)
	cancel()
	if err != nil {
		return "", err
	}
	if capture || spec.Setup != nil {
		_, err = s.Client.Exec(ctx, queued.ID, jobs.Job{Command: []string{"true"}})
	}
	if capture && err == nil {
		opened.baseline, opened.noBaseline = s.capture(ctx, queued.ID)
	}
	if err == nil && ctx.Err() == nil {
		return queued.ID, nil
	}
	cleanUpCtx, cancel := cleanUpContext(ctx)
	defer cancel()
	result, closeErr := s.Client.CloseSandbox(cleanUpCtx, queued.ID)
	if client.IsGone(err) && closeErr == nil {
		return "", fmt.Errorf("the sandbox did not open: %s\n%s", result.Message, s.outputs.excerpt(result.SetupOutput, maxStreamBytes*2/3))
	}
	return "", errors.Join(err, ctx.Err(), closeErr)
}

func (s *server) capture(ctx context.Context, id string) (*repo.Baseline, error) {
	if err := s.trees.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.trees.Release(1)
	return repo.CaptureBaseline(ctx, s.Client, id)
}

type inSandbox struct {
	Sandbox string `json:"sandbox"`
}

func (s *server) diff(ctx context.Context, input inSandbox) (string, error) {
	opened := s.find(input.Sandbox)
	switch {
	case opened == nil:
		return "", errNotOpen
	case opened.baseline == nil:
		return "", fmt.Errorf("the files that the sandbox started with are not known: %w", opened.noBaseline)
	}
	if err := s.trees.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer s.trees.Release(1)
	patch, err := opened.baseline.Diff(ctx, s.Client, input.Sandbox)
	return cmp.Or(s.outputs.firstPage(string(patch)), "No changes."), err
}

func (s *server) closeSandbox(ctx context.Context, input inSandbox) (string, error) {
	if _, err := s.Client.CloseSandbox(ctx, input.Sandbox); err != nil {
		return "", err
	}
	s.mu.Lock()
	opened := s.open[input.Sandbox]
	delete(s.open, input.Sandbox)
	s.mu.Unlock()
	return "Closed.", s.release(opened)
}

func (s *server) closeAll(ctx context.Context) (err error) {
	s.mu.Lock()
	open, snapshots := maps.Clone(s.open), maps.Clone(s.snapshots)
	s.mu.Unlock()
	for id, opened := range open {
		_, closeErr := s.Client.CloseSandbox(ctx, id)
		err = errors.Join(err, closeErr, s.release(opened))
	}
	for _, baseline := range snapshots {
		err = errors.Join(err, baseline.Close())
	}
	return err
}
