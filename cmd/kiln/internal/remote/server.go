// Package remote is the commands' side of the HTTP API. It connects to a server,
// follows jobs and batches to their results, and cancels them on Ctrl-C.
package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
)

// Server is the flags that say how to reach a server.
type Server struct {
	URL, Token string
	RetryFor   time.Duration
}

// AddFlags adds the flags.
func (s *Server) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "url", "", "the server's address")
	flags.StringVar(&s.Token, "token", "", "an API key; prefer KILN_TOKEN, which other users cannot see")
	flags.DurationVar(&s.RetryFor, "retry-for", 0, "how long to keep trying a server that is away or busy (default 5m, or 3s until it has answered once)")
}

// With connects to the server, calls use with the client, and closes it.
func (s *Server) With(ctx context.Context, terminal *term.Terminal, use func(context.Context, *client.Client) error) error {
	switch {
	case s.URL == "":
		return exit.BadInput(errors.New("KILN_URL is not set; start a server with `kiln up` and load the env file that it names"))
	case s.Token == "":
		return exit.BadInput(errors.New("KILN_TOKEN is not set; take it from the env file of `kiln up`, or make one with `kiln key create`"))
	}
	kiln, err := client.New(client.Config{URL: s.URL, Token: s.Token, RetryFor: s.RetryFor, OnRetry: retryNotifier(terminal)})
	if err != nil {
		return exit.BadInput(err)
	}
	defer kiln.Close()
	return use(ctx, kiln)
}

// retryNotifier tells the user of retries. It skips short pauses, and prints at most one line in 30 seconds.
func retryNotifier(terminal *term.Terminal) func(error, time.Duration) {
	var lastNote atomic.Int64
	return func(err error, pause time.Duration) {
		if now := time.Now().Unix(); pause >= 2*time.Second && now-lastNote.Load() >= 30 {
			lastNote.Store(now)
			terminal.Notef("kiln: %s; trying again", term.Printable(err.Error()))
		}
	}
}
