package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type auditCommand struct {
	verb
	database   databaseSettings
	filter     client.AuditFilter
	kinds      []string
	allTenants bool
	limit      int
}

func newAuditCommand(term *terminal) *cobra.Command {
	c := &auditCommand{verb: verb{term: term}}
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
			return badInput(errors.New("give either --tenant or --all-tenants"))
		case len(args) > 0 && (c.filter.JobID != "" || c.filter.BatchID != ""):
			return badInput(errors.New("give either an id, or --job or --batch"))
		case c.allTenants || c.filter.Tenant != "" && c.database.url != "":
			return c.database.with(cmd.Context(), func(db *store.Store) error { return c.searchDatabase(cmd.Context(), db, args) })
		}
		return byServer(cmd, args)
	}
	flags := cmd.Flags()
	c.database.addFlags(flags)
	flags.StringVar(&c.filter.Tenant, "tenant", "", "only the events of the tenant with this `NAME`")
	flags.BoolVar(&c.allTenants, "all-tenants", false, "the events of every tenant")
	flags.StringVar(&c.filter.JobID, "job", "", "only the events of the job with this `ID`")
	flags.StringVar(&c.filter.BatchID, "batch", "", "only the events of the batch with this `ID`")
	flags.StringSliceVar(&c.kinds, "kind", nil, "only these `KINDS`, such as killed,egress_denied")
	flags.Var(moment{&c.filter.Since}, "since", "from this time on: 2026-01-31, 2026-01-31T12:00:00Z, or an age such as 90m or 7d")
	flags.Var(moment{&c.filter.Until}, "until", "before this time")
	flags.BoolVar(&c.filter.NewestFirst, "newest", false, "start with the newest")
	flags.IntVar(&c.limit, "limit", 0, "stop after `N` events (default all)")
	return cmd
}

type auditSearch func(client.AuditFilter) iter.Seq2[jobs.AuditEvent, error]

func (c *auditCommand) searchServer(ctx context.Context, kiln *client.Client, args []string) error {
	return c.print(args, func(filter client.AuditFilter) iter.Seq2[jobs.AuditEvent, error] {
		return kiln.SearchAudit(ctx, filter)
	})
}

func (c *auditCommand) searchDatabase(ctx context.Context, db *store.Store, args []string) (err error) {
	var tenant store.Tenant
	if !c.allTenants {
		if tenant, err = findTenant(ctx, db, c.filter.Tenant); err != nil {
			return err
		}
	}
	return c.print(args, func(f client.AuditFilter) iter.Seq2[jobs.AuditEvent, error] {
		return eachOf(db.AuditPages(ctx, store.AuditQuery{
			Tenant: tenant.ID, AllTenants: c.allTenants,
			JobID: f.JobID, BatchID: f.BatchID, Kinds: f.Kinds, Since: f.Since, Until: f.Until, NewestFirst: f.NewestFirst,
		}))
	})
}

// identify asks the log itself whether id is a job's or a batch's, since the log outlives both.
func (c *auditCommand) identify(id string, search auditSearch) error {
	for _, probe := range []client.AuditFilter{{Tenant: c.filter.Tenant, JobID: id}, {Tenant: c.filter.Tenant, BatchID: id}} {
		for _, err := range search(probe) {
			c.filter.JobID, c.filter.BatchID = probe.JobID, probe.BatchID
			return err
		}
	}
	return badInput(fmt.Errorf("there is no batch or job %q; `kiln status` lists the batches", id))
}

func (c *auditCommand) print(args []string, search auditSearch) error {
	if len(args) > 0 {
		if args[0] == "" {
			return badInput(errors.New("the id is empty"))
		}
		if err := c.identify(args[0], search); err != nil {
			return err
		}
	}
	list := c.term.newListing(c.json, "TIME", "TENANT", "JOB", "ATTEMPT", "EVENT", "ACTOR", "DETAIL")
	for event, err := range search(c.filter) {
		if err == nil {
			when := event.Time.Local().Format("2006-01-02 15:04:05.000")
			err = list.add(event, when, event.Tenant, event.JobID, strconv.Itoa(event.Attempt), string(event.Kind), event.Actor, pairs(event.Detail))
		}
		if err != nil {
			return err
		}
		if list.count == c.limit {
			break
		}
		// A table is held whole to size its columns, and the log may be of any length.
		if len(list.rows) > 10_000 {
			if err := list.finish(); err != nil {
				return err
			}
			list.rows = list.rows[:1]
		}
	}
	return list.finish()
}

// pairs spells an object as name=value words.
func pairs(object map[string]any) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value, _ := json.Marshal(object[name], json.Deterministic(true))
		words = append(words, fmt.Sprintf("%s=%s", name, shorten(string(value), 80)))
	}
	return strings.Join(words, " ")
}
