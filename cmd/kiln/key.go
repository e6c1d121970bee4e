package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/store"
)

type keyCommand struct {
	databaseCommand
	tenant, name string
	scopes       []string
}

func newKeyCommand(terminal *term.Terminal) *cobra.Command {
	c := &keyCommand{databaseCommand: databaseCommand{term: terminal}}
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

// tenantNames returns the tenant that the arguments or --tenant name, if either does.
func (c *keyCommand) tenantNames(args []string) []string {
	if len(args) == 0 && c.tenant != "" {
		return []string{c.tenant}
	}
	return args
}

func (c *keyCommand) create(ctx context.Context, db *store.Store, args []string) error {
	c.tenant = cmp.Or(c.tenant, store.DefaultTenant)
	tenant, err := admin.FindTenant(ctx, db, c.tenantNames(args)[0])
	if err != nil {
		return err
	}
	var scopes []store.Scope
	for _, scope := range c.scopes {
		scopes = append(scopes, store.Scope(strings.TrimSpace(scope)))
	}
	key, token, err := db.CreateKey(ctx, tenant.ID, c.name, scopes)
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.PrintJSON(struct {
			store.Key
			Token string `json:"token"`
		}{key, token})
	}
	c.term.Notef("Made key %s for %s. Its token is shown only this once.", key.ID, key.Tenant)
	return c.term.PrintLine(token)
}

func (c *keyCommand) list(ctx context.Context, db *store.Store, args []string) error {
	keys, err := admin.Keys(ctx, db, c.tenantNames(args))
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.KeyColumns).Print(keys...)
}

func (c *keyCommand) revoke(ctx context.Context, db *store.Store, args []string) error {
	key, err := admin.RevokeKey(ctx, db, c.tenantNames(nil), args[0])
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.KeyColumns).Print(key)
}
