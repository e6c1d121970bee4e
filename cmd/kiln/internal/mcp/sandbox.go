package mcp

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/internal/shell"
	"example.com/kiln/jobs"
)

func (s *server) addSandboxTools(tools *sdk.Server) {
	addTool(tools, "sandbox_open", "Open a sandbox whose files, Python variables and background processes last from step to step. Returns its id.", s.openSandbox)
	addTool(tools, "sandbox_run_code", "Run code in an open sandbox. Python's variables last.", s.runCodeIn)
	addTool(tools, "sandbox_run", "Run a shell command in an open sandbox, with bash if its image has it.", s.runIn)
	addTool(tools, "sandbox_write_file", "Write a text file in an open sandbox.", s.writeFile)
	addTool(tools, "sandbox_read_file", "Read a text file of an open sandbox. A long one is cut in the middle; print that part with sandbox_run.", s.readFile)
	addTool(tools, "sandbox_close", "Close a sandbox.", s.closeSandbox)
}

type openInput struct {
	Language  string   `json:"language,omitempty" jsonschema:"whose tools it has; python if left out"`
	Image     string   `json:"image,omitempty" jsonschema:"a registered image, in place of the language's"`
	Directory string   `json:"directory,omitempty" jsonschema:"a local directory to copy into it"`
	Allow     []string `json:"allow,omitempty" jsonschema:"the hosts that it may reach"`
}

func (s *server) openSandbox(ctx context.Context, input openInput) (string, error) {
	spec := jobs.Job{Language: cmp.Or(input.Language, "python"), Image: input.Image}
	if len(input.Allow) > 0 {
		spec.Network = &jobs.Network{Allow: input.Allow}
	}
	if input.Directory != "" {
		if _, err := s.attach(ctx, &spec, input.Directory, ""); err != nil {
			return "", err
		}
	}
	opened, err := s.Client.OpenSandbox(ctx, spec)
	if err == nil {
		s.open.Store(opened.ID, true)
	}
	return opened.ID, err
}

type inSandbox struct {
	Sandbox string `json:"sandbox" jsonschema:"the id that sandbox_open gave"`
}

type stepInput struct {
	inSandbox
	Seconds float64 `json:"timeout_seconds,omitempty" jsonschema:"30 if left out"`
}

func (s *server) step(ctx context.Context, input stepInput, step jobs.Job) (string, error) {
	step.Limits.WallSeconds = jobs.Amount(input.Seconds)
	return answer(s.Client.Exec(ctx, input.Sandbox, step))
}

type codeInput struct {
	stepInput
	Code     string `json:"code"`
	Language string `json:"language,omitempty" jsonschema:"the sandbox's if left out"`
}

func (s *server) runCodeIn(ctx context.Context, input codeInput) (string, error) {
	return s.step(ctx, input.stepInput, jobs.Job{Language: input.Language, Code: jobs.Text(input.Code)})
}

type commandInput struct {
	stepInput
	Command string `json:"command"`
}

func (s *server) runIn(ctx context.Context, input commandInput) (string, error) {
	return s.step(ctx, input.stepInput, jobs.Job{Command: shell.Command(input.Command)})
}

type fileInput struct {
	inSandbox
	Path string `json:"path" jsonschema:"absolute, from the working directory, or from the home as ~/name"`
}

type writeInput struct {
	fileInput
	Text string `json:"text"`
}

func (s *server) writeFile(ctx context.Context, input writeInput) (string, error) {
	return fmt.Sprintf("Wrote %d bytes.", len(input.Text)), s.Client.WriteFile(ctx, input.Sandbox, input.Path, []byte(input.Text))
}

func (s *server) readFile(ctx context.Context, input fileInput) (string, error) {
	data, err := s.Client.ReadFile(ctx, input.Sandbox, input.Path)
	return jobs.AsText([]byte(cutMiddle(data, maxFileBytes))), err
}

func (s *server) closeSandbox(ctx context.Context, input inSandbox) (string, error) {
	_, err := s.Client.CloseSandbox(ctx, input.Sandbox)
	if err == nil {
		s.open.Delete(input.Sandbox)
	}
	return "Closed.", err
}
