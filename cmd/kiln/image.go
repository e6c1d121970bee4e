package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/sandbox/image"
)

// imageCommands is the flags that the subcommands of `kiln image` share.
type imageCommands struct {
	term *term.Terminal
	dir  string
	json bool
	logs cliflag.Logging
}

func newImageCommand(terminal *term.Terminal) *cobra.Command {
	c := &imageCommands{term: terminal}
	cmd := &cobra.Command{
		Use:     "image",
		Short:   "Manage the images that jobs run on, on this host",
		Example: "  kiln image list\n  kiln image build science --pip sympy\n  kiln image add app app.tar",
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	cmd.PersistentFlags().StringVar(&c.dir, "image-dir", image.DefaultDir, "the `DIR` that holds images")
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON Lines")
	c.logs.AddFlags(cmd.PersistentFlags(), "info")
	cmd.AddCommand(c.newAdd(), c.newBuild(), c.newList(), c.newRemove())
	return cmd
}

// withStore returns a RunE that calls run with the image images.
func (c *imageCommands) withStore(run func(context.Context, *image.Store, []string) error) func(*cobra.Command, []string) error {
	return runE(func(ctx context.Context, args []string) error {
		return admin.WithImages(c.dir, c.logs.Logger(c.term), func(images *image.Store) error { return run(ctx, images, args) })
	})
}

func (c *imageCommands) newAdd() *cobra.Command {
	var source image.Source
	cmd := &cobra.Command{
		Use:   "add NAME REF",
		Short: "Convert an OCI image, an archive or a root directory",
		Long: `Convert an image and give it a name, in place of any that had it.

REF is the path of an OCI layout, a tar from docker save, a root directory or a
tar of one. Anything else names an image in a registry, which is pulled with the
credentials of docker login or podman login.`,
		Example: `  kiln image add app registry.example.com/team/app:1.4
  kiln image add app app.tar
  kiln image add app ./rootfs --env PATH=/opt/app/bin:/usr/bin:/bin`,
		Args: cobra.ExactArgs(2),
		RunE: c.withStore(func(ctx context.Context, images *image.Store, args []string) error {
			source.Ref = args[1]
			return c.show(images.Add(ctx, args[0], source))
		}),
	}
	cmd.Flags().StringVar(&source.Tag, "tag", "", "which image to take from a layout or archive that has several")
	cmd.Flags().StringArrayVar(&source.Env, "env", nil, "set `NAME=value` for every job (repeatable)")
	return cmd
}

func (c *imageCommands) newBuild() *cobra.Command {
	var file string
	var flags image.Recipe
	cmd := &cobra.Command{
		Use:   "build NAME",
		Short: "Add packages to an image, or build a built-in one now",
		Example: `  kiln image build science --pip sympy --apt graphviz
  kiln image build tools --recipe tools.yaml
  kiln image build base`,
		Args: cobra.ExactArgs(1),
		RunE: c.withStore(func(ctx context.Context, images *image.Store, args []string) error {
			return c.show(admin.BuildImage(ctx, images, args[0], file, flags))
		}),
	}
	cmd.Flags().StringVar(&file, "recipe", "", "start from the recipe in this YAML `file`")
	cmd.Flags().StringVar(&flags.From, "from", "", "the `image` to add to (default base)")
	cmd.Flags().StringArrayVar(&flags.Apt, "apt", nil, "install a Debian `package` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.Pip, "pip", nil, "install a Python `package` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.Npm, "npm", nil, "install a Node `package` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.Env, "env", nil, "set `NAME=value` for the build and every job (repeatable)")
	cmd.Flags().StringArrayVar(&flags.Run, "run", nil, "then run a shell `script` as root (repeatable)")
	return cmd
}

// show prints the image that a subcommand has made.
func (c *imageCommands) show(info image.Info, err error) error {
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.PrintJSON(info)
	}
	return c.term.PrintLine(info.Name + "@" + info.Digest)
}

func (c *imageCommands) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the images that are here, and the built-in ones",
		Example: "  kiln image list --json",
		Args:    cobra.NoArgs,
		RunE: c.withStore(func(_ context.Context, images *image.Store, _ []string) error {
			infos, err := images.List()
			if err != nil {
				return err
			}
			return term.NewListing(c.term, c.json, term.ImageColumns).Print(infos...)
		}),
	}
}

func (c *imageCommands) newRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove"},
		Short:   "Remove images; jobs that are running on them go on",
		Example: "  kiln image rm science",
		Args:    cobra.MinimumNArgs(1),
		RunE: c.withStore(func(ctx context.Context, images *image.Store, names []string) error {
			var errs []error
			for _, name := range names {
				errs = append(errs, images.Remove(ctx, name))
			}
			return errors.Join(errs...)
		}),
	}
}
