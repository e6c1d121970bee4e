package main

import (
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type auditCommand struct {
	clientCommand
	database   admin.Database
	filter     client.AuditFilter
	kinds      []string
	allTenants bool
	limit      int
}

func newAuditCommand(terminal *term.Terminal) *cobra.Command {
	c := &auditCommand{clientCommand: clientCommand{term: terminal}}
	cmd := c.command(&cobra.Command{
		Use:   "audit [ID]",
		Short: "Search the audit log, or print the trail of a job or a batch",
		Long: `Print audit events in order of time: those of a job or a batch, or all that the flags pick.
With a key, kiln shows its tenant's. With KILN_DATABASE_URL, --tenant and --all-tenants show any.`,
		Example: `  kiln audit $job
  kiln audit --kind killed,egress_denied --since 2h
  kiln audit --json --since 2026-01-01 --until 2026-02-01 > january.jsonl
  kiln audit --all-tenants --kind alert --newest --limit 10`,
		Args: cobra.MaximumNArgs(1),
	}, c.searchServer)
	byServer := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.filter.Kinds = jobs.SplitAuditKinds(c.kinds)
		switch {
		case c.allTenants && c.filter.Tenant != "":
			return exit.BadInput(errors.New("give either --tenant or --all-tenants"))
		case len(args) > 0 && (c.filter.JobID != "" || c.filter.BatchID != ""):
			return exit.BadInput(errors.New("give either an id, or --job or --batch"))
		case c.allTenants || c.filter.Tenant != "" && c.database.URL != "":
			return c.database.With(cmd.Context(), func(db *store.Store) error { return c.searchDatabase(cmd.Context(), db, args) })
		}
		return byServer(cmd, args)
	}
	flags := cmd.Flags()
	c.database.AddFlags(flags)
	flags.StringVar(&c.filter.Tenant, "tenant", "", "only the events of the tenant with this `NAME`")
	flags.BoolVar(&c.allTenants, "all-tenants", false, "the events of every tenant")
	flags.StringVar(&c.filter.JobID, "job", "", "only the events of the job with this `ID`")
	flags.StringVar(&c.filter.BatchID, "batch", "", "only the events of the batch with this `ID`")
	flags.StringSliceVar(&c.kinds, "kind", nil, "only these `KINDS`, such as killed,egress_denied")
	flags.Var(cliflag.Time(&c.filter.Since), "since", "from this time on: 2026-01-31, 2026-01-31T12:00:00Z, or an age such as 90m or 7d")
	flags.Var(cliflag.Time(&c.filter.Until), "until", "before this time")
	flags.BoolVar(&c.filter.NewestFirst, "newest", false, "start with the newest")
	flags.IntVar(&c.limit, "limit", 0, "stop after `N` events (default all)")
	return cmd
}

func (c *auditCommand) searchServer(ctx context.Context, kiln *client.Client, args []string) error {
	return c.print(args, func(filter client.AuditFilter) iter.Seq2[jobs.AuditEvent, error] {
		return kiln.SearchAudit(ctx, filter)
	})
}

func (c *auditCommand) searchDatabase(ctx context.Context, db *store.Store, args []string) error {
	search, err := admin.SearchDatabase(ctx, db, c.filter.Tenant)
	if err != nil {
		return err
	}
	return c.print(args, search)
}

func (c *auditCommand) print(args []string, search admin.AuditSearch) error {
	if len(args) > 0 {
		if err := search.Narrow(&c.filter, args[0]); err != nil {
			return err
		}
	}
	return term.NewListing(c.term, c.json, term.AuditColumns).PrintUpTo(c.limit, search(c.filter))
}
