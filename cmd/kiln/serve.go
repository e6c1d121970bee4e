package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/api"
	"example.com/kiln/store"
)

// nodeSettings are what `serve` and `worker` share.
type nodeSettings struct {
	database   databaseSettings
	redisURL   string
	secretKeys string
	policy     policySettings
	logging    logSettings
}

func (s *nodeSettings) addFlags(flags *pflag.FlagSet) {
	s.database.addFlags(flags)
	flags.StringVar(&s.redisURL, "redis-url", "", "the `URL` of Redis; prefer KILN_REDIS_URL, which other users cannot see")
	addSecretKeysFlag(flags, &s.secretKeys)
	s.policy.addFlags(flags)
	s.logging.addFlags(flags, "info")
}

func (s *nodeSettings) service(term *terminal) (*service, error) {
	if err := s.database.check(); err != nil {
		return nil, err
	}
	if s.redisURL == "" {
		return nil, badInput(errors.New("KILN_REDIS_URL is not set; give the address of Redis, or load the env file of `kiln up`"))
	}
	rules, err := s.policy.rules()
	return &service{databaseURL: s.database.url, redisURL: s.redisURL, secretKeys: s.secretKeys, rules: rules, log: s.logging.logger(term)}, err
}

type listenSettings struct {
	address, certFile, keyFile string
	judge0Origins              []string
}

func (s *listenSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.address, "listen", "127.0.0.1:8080", "the API's `ADDRESS`; port 0 takes a free one")
	flags.StringVar(&s.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `FILE` of the certificate's key")
	flags.Var(originsValue{&s.judge0Origins}, "judge0-origin", "let web pages of this origin call the Judge0 routes; repeat it, or use commas")
}

func (s *listenSettings) open(log *slog.Logger) (*api.Listener, error) {
	listener, err := api.Listen(s.address, s.certFile, s.keyFile)
	if err == nil && listener.Exposed() {
		log.Warn("keys will cross the network in the clear; use --tls-cert, or a proxy with TLS", "listen", s.address)
	}
	return listener, err
}

type serveCommand struct {
	term   *terminal
	node   nodeSettings
	listen listenSettings
	notify notifySettings
}

func newServeCommand(term *terminal) *cobra.Command {
	c := &serveCommand{term: term}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the HTTP API alone",
		Long:    "Run the HTTP API over KILN_DATABASE_URL and KILN_REDIS_URL. It needs no privileges.\nAny number may run at once.",
		Example: "  kiln serve --listen :8443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE:    runner(c.run).cobra,
	}
	c.listen.addFlags(cmd.Flags())
	c.notify.addFlags(cmd.Flags())
	c.node.addFlags(cmd.Flags())
	return cmd
}

func (c *serveCommand) run(ctx context.Context, _ []string) error {
	service, err := c.node.service(c.term)
	if err != nil {
		return err
	}
	if service.notify, err = c.notify.checked(); err != nil {
		return err
	}
	if service.listener, err = c.listen.open(service.log); err != nil {
		return err
	}
	defer service.listener.Close()
	service.judge0Origins = c.listen.judge0Origins
	return service.run(ctx, func(context.Context, *store.Store) error {
		service.log.Info("ready", "url", service.listener.URL(), "dashboard", service.listener.DashboardURL())
		return nil
	})
}
