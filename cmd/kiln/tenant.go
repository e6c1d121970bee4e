package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

type tenantCommand struct {
	admin
	settings    store.Tenant
	resetLimits bool
	since       string
}

func newTenantCommand(term *terminal) *cobra.Command {
	c := &tenantCommand{admin: admin{term: term}}
	create := c.command(&cobra.Command{
		Use: "create NAME", Short: "Add a tenant", Args: cobra.ExactArgs(1),
		Example: "  kiln tenant create acme --max-queued 100000 --max-running 16 --max-wall-seconds 60",
	}, c.create)
	update := &cobra.Command{
		Use: "update NAME", Short: "Change the settings that are given", Args: cobra.ExactArgs(1),
		Example: "  kiln tenant update acme --max-running 32\n  kiln tenant update default --network-allow packages.example.com",
	}
	c.command(update, func(ctx context.Context, db *store.Store, args []string) error {
		return c.update(ctx, db, args[0], update.Flags())
	})
	usage := c.command(&cobra.Command{
		Use: "usage [NAME]", Short: "Sum the usage of finished jobs", Args: cobra.MaximumNArgs(1), Example: "  kiln tenant usage acme --since 2026-01-01",
	}, c.usage)
	c.addSettingFlags(create.Flags())
	c.addSettingFlags(update.Flags())
	update.Flags().BoolVar(&c.resetLimits, "reset-limits", false, "first drop the tenant's own maximum limits")
	// The server's own KILN_MAX_… variables must not ride along with a change to something else.
	update.Flags().VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{allOrNone: nil} })
	usage.Flags().StringVar(&c.since, "since", "", "count from this `DATE` in UTC, such as 2026-01-31")

	return c.group(&cobra.Command{
		Use:   "tenant",
		Short: "Manage tenants and their limits",
		Example: `  kiln tenant create acme --max-queued 100000 --max-running 16 --max-wall-seconds 60
  kiln tenant update acme --isolation firecracker
  kiln tenant usage --since 2026-01-01`,
	}, create, update, usage, c.command(&cobra.Command{Use: "list", Short: "List the tenants", Args: cobra.NoArgs, Example: "  kiln tenant list --json"}, c.list))
}

func (c *tenantCommand) addSettingFlags(flags *pflag.FlagSet) {
	flags.Var(oneOf(&c.settings.Isolation, "", jobs.Isolations...), "isolation", "the weakest backend for its jobs: docker, gvisor (at first) or firecracker")
	flags.IntVar(&c.settings.MaxQueued, "max-queued", 0, "the most jobs that may wait; 0 for no cap")
	flags.IntVar(&c.settings.MaxRunning, "max-running", 0, "the most jobs that may run at once; 0 for no cap")
	flags.BoolVar(&c.settings.AllowRedis, "allow-redis", false, "let whoever can write to Redis submit as this tenant")
	flags.StringSliceVar(&c.settings.NetworkAllow, "network-allow", nil, "all the `HOSTS` that its jobs may ask to reach, such as *.example.com:443")
	addLimitFlags(flags, &c.settings.MaxLimits, "max-", "the most that its jobs may ask for as limits.%s")
}

func (c *tenantCommand) create(ctx context.Context, db *store.Store, args []string) error {
	c.settings.Name = args[0]
	tenant, err := db.CreateTenant(ctx, c.settings)
	if errors.Is(err, store.ErrExists) {
		return badInput(err)
	} else if err != nil {
		return err
	}
	return c.print(tenant)
}

func (c *tenantCommand) update(ctx context.Context, db *store.Store, name string, flags *pflag.FlagSet) error {
	if _, err := findTenant(ctx, db, name); err != nil {
		return err
	}
	tenant, err := db.ChangeTenant(ctx, name, func(tenant *store.Tenant) { c.apply(flags, tenant) })
	if err != nil {
		return err
	}
	return c.print(tenant)
}

// apply changes those of the tenant's settings whose flags were given.
func (c *tenantCommand) apply(flags *pflag.FlagSet, tenant *store.Tenant) {
	if flags.Changed("isolation") {
		tenant.Isolation = c.settings.Isolation
	}
	if flags.Changed("max-queued") {
		tenant.MaxQueued = c.settings.MaxQueued
	}
	if flags.Changed("max-running") {
		tenant.MaxRunning = c.settings.MaxRunning
	}
	if flags.Changed("allow-redis") {
		tenant.AllowRedis = c.settings.AllowRedis
	}
	if flags.Changed("network-allow") {
		tenant.NetworkAllow = c.settings.NetworkAllow
	}
	if c.resetLimits {
		tenant.MaxLimits = jobs.Limits{}
	}
	tenant.MaxLimits = c.settings.MaxLimits.Over(tenant.MaxLimits)
}

func (c *tenantCommand) list(ctx context.Context, db *store.Store, _ []string) error {
	tenants, err := db.Tenants(ctx)
	if err != nil {
		return err
	}
	return c.print(tenants...)
}

func (c *tenantCommand) print(tenants ...store.Tenant) error {
	list := c.term.newListing(c.json, "TENANT", "ISOLATION", "MAX QUEUED", "MAX RUNNING", "REDIS", "NETWORK", "MAX LIMITS")
	for _, t := range tenants {
		limits, err := json.Marshal(t.MaxLimits)
		if err == nil {
			err = list.add(t, t.Name, string(t.Isolation), capOf(t.MaxQueued), capOf(t.MaxRunning), strconv.FormatBool(t.AllowRedis),
				cmp.Or(strings.Join(t.NetworkAllow, ","), "-"), string(limits))
		}
		if err != nil {
			return err
		}
	}
	return list.finish()
}

func capOf(jobs int) string {
	if jobs == 0 {
		return "-"
	}
	return strconv.Itoa(jobs)
}

func (c *tenantCommand) usage(ctx context.Context, db *store.Store, args []string) error {
	since, err := time.Parse(time.DateOnly, c.since)
	if err != nil && c.since != "" {
		return badInput(fmt.Errorf("--since is %q; write a date such as 2026-01-31", c.since))
	}
	tenants := make([]store.Tenant, 1)
	if len(args) == 1 {
		tenants[0], err = findTenant(ctx, db, args[0])
	} else {
		tenants, err = db.Tenants(ctx)
	}
	if err != nil {
		return err
	}
	type tenantUsage struct {
		Tenant string `json:"tenant"`
		jobs.UsageTotals
	}
	list := c.term.newListing(c.json, "TENANT", "JOBS", "WALL", "CPU")
	for _, tenant := range tenants {
		usage, err := db.Usage(ctx, tenant.ID, since)
		if err == nil {
			err = list.add(tenantUsage{tenant.Name, usage}, tenant.Name, strconv.FormatInt(usage.Jobs, 10),
				(time.Duration(usage.WallMS) * time.Millisecond).String(), (time.Duration(usage.CPUMS) * time.Millisecond).String())
		}
		if err != nil {
			return err
		}
	}
	return list.finish()
}
