package mcp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// connect returns a session with a server whose one tool is call.
func connect(t *testing.T, options *sdk.ClientOptions, call func(context.Context, struct{}) (string, error)) *sdk.ClientSession {
	t.Helper()
	tools := sdk.NewServer(&sdk.Implementation{Name: "kiln"}, nil)
	addTool(tools, "tool", "", call)
	serverEnd, clientEnd := sdk.NewInMemoryTransports()
	if _, err := tools.Connect(t.Context(), serverEnd, nil); err != nil {
		t.Fatal(err)
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), clientEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func TestALongCallReportsProgressUntilItIsAnswered(t *testing.T) {
	for token, want := range map[any][]float64{nil: nil, "a": {5, 10, 15}, 0: {5, 10, 15}} {
		synctest.Test(t, func(t *testing.T) {
			notified := make(chan float64, 100)
			options := &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *sdk.ProgressNotificationClientRequest) {
				if got := note.Params.ProgressToken; got != token && (token != 0 || got != 0.0) {
					t.Errorf("the token %v came back as %v", token, got)
				}
				notified <- note.Params.Progress
			}}
			session := connect(t, options, func(context.Context, struct{}) (string, error) {
				time.Sleep(17 * time.Second)
				return "done", nil
			})
			params := &sdk.CallToolParams{Name: "tool"}
			if token != nil {
				params.SetProgressToken(token)
			}
			if _, err := session.CallTool(t.Context(), params); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			var got []float64
			for len(notified) > 0 {
				got = append(got, <-notified)
			}
			if !slices.Equal(got, want) {
				t.Errorf("with the token %v, progress was %v", token, got)
			}
		})
	}
}

func TestALongErrorIsCut(t *testing.T) {
	session := connect(t, nil, func(context.Context, struct{}) (string, error) { return "", errors.New(strings.Repeat("x", 1<<20)) })
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "tool"})
	if err != nil {
		t.Fatal(err)
	}
	if text := result.Content[0].(*sdk.TextContent).Text; !result.IsError || len(text) > 4000 || !strings.Contains(text, "bytes cut") {
		t.Errorf("an answer of %d bytes: %.80s", len(text), text)
	}
}
