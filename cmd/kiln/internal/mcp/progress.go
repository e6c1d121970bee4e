package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/internal/sleep"
)

// progressInterval is well within the minute of silence after which clients give up on a call.
const progressInterval = 5 * time.Second

// reportProgress tells a caller that gave a progress token that its call is still running.
// The protocol wants a value that only grows, and no notification once the call is answered.
func reportProgress(ctx context.Context, request *sdk.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	// Stopping ends only the sleep, and lets a notification that is being sent finish.
	sleepCtx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		began := time.Now()
		for sleep.For(sleepCtx, progressInterval) {
			seconds := time.Since(began).Round(time.Second).Seconds()
			// If the client has gone, the answer fails too.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: seconds, Message: fmt.Sprintf("%s has taken %.0f s so far", request.Params.Name, seconds),
			})
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}
