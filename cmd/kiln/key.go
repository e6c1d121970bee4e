package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"example.com/kiln/store"
)

type keyCommand struct {
	admin
	tenant, name string
	scopes       []string
}

func newKeyCommand(term *terminal) *cobra.Command {
	c := &keyCommand{admin: admin{term: term}}
	create := c.command(&cobra.Command{
		Use: "create [TENANT]", Short: "Make a key and print its token, which cannot be read again", Args: cobra.MaximumNArgs(1),
		Example: "  token=$(kiln key create acme --name ci)\n  kiln key create acme --scopes read",
	}, c.create)
	create.Flags().StringVar(&c.name, "name", "", "a label for the key")
	create.Flags().StringSliceVar(&c.scopes, "scopes", []string{"submit", "read"}, "what the key may do: submit, read or admin")
	cmd := c.group(&cobra.Command{
		Use:   "key",
		Short: "Manage API keys",
		Example: `  token=$(kiln key create acme --name ci)
  kiln key create acme --scopes read
  kiln key list
  kiln key revoke $id`,
	}, create,
		c.command(&cobra.Command{
			Use: "list [TENANT]", Short: "List keys, without their tokens", Args: cobra.MaximumNArgs(1), Example: "  kiln key list acme",
		}, c.list),
		c.command(&cobra.Command{Use: "revoke ID", Short: "End a key on every node", Args: cobra.ExactArgs(1), Example: "  kiln key revoke $id"}, c.revoke))
	cmd.PersistentFlags().StringVar(&c.tenant, "tenant", "", "the tenant, if no argument names it (for create, by default \"default\")")
	return cmd
}

// tenants returns the tenant that is named, or all.
func (c *keyCommand) tenants(ctx context.Context, db *store.Store, args []string) ([]store.Tenant, error) {
	name := c.tenant
	if len(args) > 0 {
		name = args[0]
	} else if name == "" {
		return db.Tenants(ctx)
	}
	tenant, err := findTenant(ctx, db, name)
	return []store.Tenant{tenant}, err
}

func (c *keyCommand) create(ctx context.Context, db *store.Store, args []string) error {
	if c.tenant == "" {
		c.tenant = store.DefaultTenant
	}
	tenants, err := c.tenants(ctx, db, args)
	if err != nil {
		return err
	}
	var scopes []store.Scope
	for _, scope := range c.scopes {
		scopes = append(scopes, store.Scope(strings.TrimSpace(scope)))
	}
	key, token, err := db.CreateKey(ctx, tenants[0].ID, c.name, scopes)
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.printJSON(struct {
			store.Key
			Token string `json:"token"`
		}{key, token})
	}
	c.term.notef("Made key %s for %s. Its token is shown only this once.", key.ID, key.Tenant)
	return c.term.printTable([][]string{{token}})
}

func (c *keyCommand) list(ctx context.Context, db *store.Store, args []string) error {
	tenants, err := c.tenants(ctx, db, args)
	if err != nil {
		return err
	}
	var all []store.Key
	for _, tenant := range tenants {
		keys, err := db.Keys(ctx, tenant.ID)
		if err != nil {
			return err
		}
		all = append(all, keys...)
	}
	return c.print(all...)
}

func (c *keyCommand) revoke(ctx context.Context, db *store.Store, args []string) error {
	tenants, err := c.tenants(ctx, db, nil)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		if key, err := db.RevokeKey(ctx, tenant.ID, args[0]); err == nil {
			return c.print(key)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	// What was given may be a token, so it is not repeated.
	return badInput(errors.New("no key has that id; `kiln key list` shows the ids"))
}

func (c *keyCommand) print(keys ...store.Key) error {
	list := c.term.newListing(c.json, "KEY", "TENANT", "NAME", "SCOPES", "CREATED", "REVOKED")
	for _, key := range keys {
		var scopes []string
		for _, scope := range key.Scopes {
			scopes = append(scopes, string(scope))
		}
		revoked := ""
		if key.RevokedAt != nil {
			revoked = localTime(*key.RevokedAt)
		}
		if err := list.add(key, key.ID, key.Tenant, key.Name, strings.Join(scopes, ","), localTime(key.CreatedAt), revoked); err != nil {
			return err
		}
	}
	return list.finish()
}
