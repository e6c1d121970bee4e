package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/internal/shell"
	"example.com/kiln/jobs"
)

type stepInput struct {
	inSandbox
	Seconds float64 `json:"timeout_seconds,omitempty" jsonschema:"30 if left out"`
}

// step runs a step. If the call is cancelled, the step is stopped and the sandbox stays.
func (s *server) step(ctx context.Context, input stepInput, step jobs.Job) (jobs.Result, error) {
	step.Limits.WallSeconds = jobs.Amount(input.Seconds)
	return s.await(ctx, func(ctx context.Context) (jobs.Result, error) { return s.Client.StartStep(ctx, input.Sandbox, step) })
}

type codeInput struct {
	stepInput
	Code     string `json:"code"`
	Language string `json:"language,omitempty" jsonschema:"the sandbox's if left out"`
}

func (s *server) runCodeIn(ctx context.Context, input codeInput) ([]sdk.Content, error) {
	return s.answerWithDisplays(s.step(ctx, input.stepInput, jobs.Job{Language: input.Language, Code: jobs.Text(input.Code)}))
}

type commandInput struct {
	stepInput
	Command   string `json:"command"`
	KeepShell bool   `json:"keep_shell,omitempty" jsonschema:"share the directory and variables with other calls that set this"`
}

func (s *server) runIn(ctx context.Context, input commandInput) (string, error) {
	if input.KeepShell {
		return s.answer(s.step(ctx, input.stepInput, jobs.Job{Shell: input.Command}))
	}
	return s.answer(s.step(ctx, input.stepInput, jobs.Job{Command: shell.Command(input.Command)}))
}
