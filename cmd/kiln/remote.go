package main

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// remote is how a command reaches a server.
type remote struct {
	url, token string
	retryFor   time.Duration
}

func (r *remote) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.url, "url", "", "the server's address")
	flags.StringVar(&r.token, "token", "", "an API key; prefer KILN_TOKEN, which other users cannot see")
	flags.DurationVar(&r.retryFor, "retry-for", 0, "how long to keep trying a server that is away or busy (default 5m, or 3s until it has answered once)")
}

func (r *remote) connect(term *terminal) (*client.Client, error) {
	switch {
	case r.url == "":
		return nil, badInput(errors.New("KILN_URL is not set; start a server with `kiln up` and load the env file that it names"))
	case r.token == "":
		return nil, badInput(errors.New("KILN_TOKEN is not set; take it from the env file of `kiln up`, or make one with `kiln key create`"))
	}
	var lastNote atomic.Int64
	c, err := client.New(client.Config{URL: r.url, Token: r.token, RetryFor: r.retryFor, OnRetry: func(err error, pause time.Duration) {
		// A blink is not worth a word, and an outage is worth only a few.
		if now := time.Now().Unix(); pause >= 2*time.Second && now-lastNote.Load() >= 30 {
			lastNote.Store(now)
			term.notef("kiln: %s; trying again", printable(err.Error()))
		}
	}})
	if err != nil {
		return nil, badInput(err)
	}
	return c, nil
}

// with calls use with a client of the server.
func (r *remote) with(ctx context.Context, term *terminal, use func(context.Context, *client.Client) error) error {
	c, err := r.connect(term)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(ctx, c)
}

func isNotFound(err error) bool {
	var problem *jobs.Problem
	return errors.As(err, &problem) && problem.Status == http.StatusNotFound
}

// withGrace returns a context that ends a little after ctx. A submission under
// way then either tells us its id, so that we can cancel it, or is rolled back.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })
	return late, func() { stop(); cancel() }
}

// forCleanUp returns a context for undoing work after ctx has ended.
func forCleanUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}
