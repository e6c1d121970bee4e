package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/store"
)

type tenantCommand struct {
	databaseCommand
	settings admin.TenantSettings
	since    string
}

func newTenantCommand(terminal *term.Terminal) *cobra.Command {
	c := &tenantCommand{databaseCommand: databaseCommand{term: terminal}}
	create := c.command(&cobra.Command{
		Use: "create NAME", Short: "Add a tenant", Args: cobra.ExactArgs(1),
		Example: "  kiln tenant create acme --max-queued 100000 --max-running 16 --max-wall-seconds 60",
	}, c.create)
	update := &cobra.Command{
		Use: "update NAME", Short: "Change the settings that are given", Args: cobra.ExactArgs(1),
		Example: "  kiln tenant update acme --max-running 32\n  kiln tenant update default --network-allow packages.example.com",
	}
	c.command(update, func(ctx context.Context, db *store.Store, args []string) error {
		return c.print(c.settings.Update(ctx, db, args[0], update.Flags()))
	})
	usage := c.command(&cobra.Command{
		Use: "usage [NAME]", Short: "Sum the usage of finished jobs", Args: cobra.MaximumNArgs(1), Example: "  kiln tenant usage acme --since 2026-01-01",
	}, c.usage)
	c.settings.AddFlags(create.Flags())
	c.settings.AddFlags(update.Flags())
	update.Flags().BoolVar(&c.settings.ResetLimits, "reset-limits", false, "first drop the tenant's own maximum limits")
	// A server's KILN_MAX_… variables may be set in this shell. They must not change the tenant when flags change something else.
	cliflag.GroupVariables(update.Flags())
	usage.Flags().StringVar(&c.since, "since", "", "count from this `DATE` in UTC, such as 2026-01-31")

	return c.group(&cobra.Command{
		Use:   "tenant",
		Short: "Manage tenants and their limits",
		Example: `  kiln tenant create acme --max-queued 100000 --max-running 16 --max-wall-seconds 60
  kiln tenant update acme --isolation firecracker
  kiln tenant usage --since 2026-01-01`,
	}, create, update, usage, c.command(&cobra.Command{Use: "list", Short: "List the tenants", Args: cobra.NoArgs, Example: "  kiln tenant list --json"}, c.list))
}

func (c *tenantCommand) create(ctx context.Context, db *store.Store, args []string) error {
	return c.print(c.settings.Create(ctx, db, args[0]))
}

func (c *tenantCommand) print(tenant store.Tenant, err error) error {
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.TenantColumns).Print(tenant)
}

func (c *tenantCommand) list(ctx context.Context, db *store.Store, _ []string) error {
	tenants, err := db.Tenants(ctx)
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.TenantColumns).Print(tenants...)
}

func (c *tenantCommand) usage(ctx context.Context, db *store.Store, args []string) error {
	since, err := time.Parse(time.DateOnly, c.since)
	if err != nil && c.since != "" {
		return exit.BadInput(fmt.Errorf("--since is %q; write a date such as 2026-01-31", c.since))
	}
	tenants, err := admin.FindTenants(ctx, db, args)
	if err != nil {
		return err
	}
	list := term.NewListing(c.term, c.json, term.UsageColumns)
	for _, tenant := range tenants {
		usage, err := db.Usage(ctx, tenant.ID, since)
		if err != nil {
			return err
		}
		if err := list.Add(term.TenantUsage{Tenant: tenant.Name, UsageTotals: usage}); err != nil {
			return err
		}
	}
	return list.Finish()
}
