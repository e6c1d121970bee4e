package remote

import (
	"context"

	"github.com/spf13/pflag"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/node"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// Target is where a command runs its jobs: the server at KILN_URL or, without one, a private node that lasts for the command.
type Target struct {
	term    *term.Terminal
	server  Server
	private node.Private
}

// NewTarget returns a target. version is the one that a private node reports.
func NewTarget(terminal *term.Terminal, version string) *Target {
	return &Target{term: terminal, private: node.Private{Version: version}}
}

// AddFlags adds the flags of both kinds of target.
func (t *Target) AddFlags(flags *pflag.FlagSet) {
	t.server.AddFlags(flags)
	t.private.AddFlags(flags)
}

func (t *Target) isPrivate() bool { return t.server.URL == "" }

// Rules returns what the target will allow, or nil if only the server knows.
func (t *Target) Rules() (*jobs.Rules, error) {
	if !t.isPrivate() {
		return nil, nil
	}
	rules, err := t.private.Rules()
	return &rules, err
}

// With calls use with a client of the target. A private node is gone when it returns.
func (t *Target) With(ctx context.Context, use func(context.Context, *client.Client) error) error {
	if !t.isPrivate() {
		return t.server.With(ctx, t.term, use)
	}
	return t.private.Run(ctx, t.term, func(ctx context.Context, url, token string) error {
		server := Server{URL: url, Token: token, RetryFor: t.server.RetryFor}
		return server.With(ctx, t.term, use)
	})
}

// NoRetryClient returns a second client of the server, which tries each request only once. The caller
// must close it. It returns nil for a private node, which has no cap on queued jobs to run into.
func (t *Target) NoRetryClient() (*client.Client, error) {
	if t.isPrivate() {
		return nil, nil
	}
	return client.New(client.Config{URL: t.server.URL, Token: t.server.Token, RetryFor: -1})
}

// warnOfUnsaved warns if collected files will be lost with the private node, because no directory was named for them.
func (t *Target) warnOfUnsaved(files int, artifacts *Artifacts) {
	if files > 0 && artifacts.root == nil && t.isPrivate() {
		t.term.Warnf("%s not saved; name a directory with --artifacts", term.Plural(files, "collected file"))
	}
}
