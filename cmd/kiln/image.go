package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
)

// imageCommands is the flags that the subcommands of `kiln image` share.
type imageCommands struct {
	term            *term.Terminal
	server          remote.Server
	dir             string
	json            bool
	fleet, thisHost bool
	logs            cliflag.Logging
}

func newImageCommand(terminal *term.Terminal) *cobra.Command {
	c := &imageCommands{term: terminal}
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Manage the images that jobs run on",
		Long: `Manage the images that jobs run on: with KILN_URL those of the whole fleet, and
otherwise those of this host.`,
		Example: "  kiln image list\n  kiln image build app ./app\n  kiln image build tools --pip sympy\n  kiln image add app app.tar",
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.dir, "image-dir", image.DefaultDir, "the `DIR` that holds this host's images")
	flags.BoolVar(&c.json, "json", false, "print JSON Lines")
	flags.BoolVar(&c.fleet, "fleet", false, "work on the fleet's images, and never fall back to this host's")
	flags.BoolVar(&c.thisHost, "this-host", false, "work on this host's images, even with KILN_URL")
	c.server.AddFlags(flags)
	c.logs.AddFlags(flags, "info")
	cmd.AddCommand(c.newAdd(), c.newBuild(), c.newList(), c.newRemove())
	return cmd
}

// managesHost says whether this is root on a host that has images of its own, as a worker's host has.
func (c *imageCommands) managesHost() bool { return os.Geteuid() == 0 && image.InUse(c.dir) }

// run calls onFleet or onHost. A command that a worker's host has always run for itself goes on doing
// that if its command line names a directory, or if the fleet cannot be reached or has no bucket.
func (c *imageCommands) run(ctx context.Context, onFleet func(remote.Images) error, onHost func(*image.Store) error) error {
	log := c.logs.Logger(c.term)
	namesDir := c.dir != cmp.Or(os.Getenv(cliflag.Variable("image-dir")), image.DefaultDir)
	switch {
	case c.fleet && c.thisHost:
		return exit.BadInput(errors.New("--fleet cannot go with --this-host"))
	case c.fleet:
	case c.thisHost, namesDir, c.server.URL == "" || c.server.Token == "":
		return admin.WithImages(c.dir, log, onHost)
	}
	var reached bool
	err := c.server.With(ctx, c.term, func(ctx context.Context, kiln *client.Client) error {
		if _, err := kiln.Languages(ctx); err != nil {
			return err
		}
		reached = true
		return onFleet(remote.Images{Term: c.term, Kiln: kiln, Log: log})
	})
	refusal, refused := errors.AsType[*jobs.Problem](err)
	noBucket := refused && refusal.Type == jobs.ProblemNoBucket && os.Geteuid() == 0
	if c.fleet || ctx.Err() != nil || !noBucket && (reached || !c.managesHost()) {
		return admin.MarkImageError(err)
	}
	c.term.Warnf("%s; so this is for this host alone", term.Printable(err.Error()))
	return admin.WithImages(c.dir, log, onHost)
}

// show prints the image that a subcommand has made.
func (c *imageCommands) show(name, digest string, whole any, err error) error {
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.PrintJSON(whole)
	}
	return c.term.PrintLine(name + "@" + digest)
}

func (c *imageCommands) showOfFleet(made jobs.Image, err error) error {
	return c.show(made.Name, made.Digest, made, err)
}

func (c *imageCommands) showOfHost(made image.Info, err error) error {
	return c.show(made.Name, made.Digest, made, err)
}

func (c *imageCommands) newAdd() *cobra.Command {
	var source image.Source
	var private bool
	cmd := &cobra.Command{
		Use:   "add NAME REF",
		Short: "Convert an OCI image, an archive or a root directory",
		Long: `Convert an image and give it a name, in place of any that had it.

REF is the path of an OCI layout, a tar from docker save, a root directory or a
tar of one. Anything else names an image in a registry. The fleet pulls that if
it may. Otherwise it is pulled here, with the credentials of docker login.`,
		Example: `  kiln image add app registry.example.com/team/app:1.4
  kiln image add app app.tar
  kiln image add app ./rootfs --env PATH=/opt/app/bin:/usr/bin:/bin`,
		Args: cobra.ExactArgs(2),
		RunE: runE(func(ctx context.Context, args []string) error {
			name := args[0]
			source.Ref = args[1]
			c.thisHost = c.thisHost || image.IsBuiltIn(name) && !c.fleet
			return c.run(ctx, func(fleet remote.Images) error {
				fleet.ShareIfAllowed = !private
				return c.showOfFleet(fleet.Add(ctx, jobs.Build{Name: name}, source))
			}, func(host *image.Store) error { return c.showOfHost(host.Add(ctx, name, source)) })
		}),
	}
	cmd.Flags().StringVar(&source.Tag, "tag", "", "which image to take from a layout or archive that has several")
	cmd.Flags().StringArrayVar(&source.Env, "env", nil, "set `NAME=value` for every job (repeatable)")
	cmd.Flags().BoolVar(&private, "private", false, "keep it to this tenant, even with the operator's key")
	return cmd
}

func (c *imageCommands) newList() *cobra.Command {
	show := func(infos []image.Info, err error) error {
		if err != nil {
			return err
		}
		return term.NewListing(c.term, c.json, term.ImageColumns).Print(infos...)
	}
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the images that jobs can name",
		Example: "  kiln image list --json",
		Args:    cobra.NoArgs,
		RunE: runE(func(ctx context.Context, _ []string) error {
			return c.run(ctx, func(fleet remote.Images) error {
				images, err := fleet.Kiln.Images(ctx)
				return show(admin.WithHostImages(images, c.dir), err)
			}, func(host *image.Store) error { return show(host.List()) })
		}),
	}
}

func (c *imageCommands) newRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove"},
		Short:   "Remove images; jobs that are running on them go on",
		Example: "  kiln image rm app",
		Args:    cobra.MinimumNArgs(1),
		RunE: runE(func(ctx context.Context, names []string) (err error) {
			for _, name := range names {
				onHost := func(host *image.Store) error { return host.Remove(ctx, name) }
				err = errors.Join(err, c.run(ctx, func(fleet remote.Images) error {
					_, err := fleet.Kiln.RemoveImage(ctx, name)
					if refusal, ok := errors.AsType[*jobs.Problem](err); ok && refusal.Status == http.StatusNotFound && !c.fleet && c.managesHost() {
						return admin.WithImages(c.dir, fleet.Log, onHost)
					}
					return err
				}, onHost))
			}
			return err
		}),
	}
}
