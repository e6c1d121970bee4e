package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/sandbox/image"
)

// imageCommands holds what the verbs of `kiln image` share.
type imageCommands struct {
	term *terminal
	dir  string
	json bool
	logs logSettings
}

func newImageCommand(term *terminal) *cobra.Command {
	c := &imageCommands{term: term}
	cmd := &cobra.Command{
		Use:     "image",
		Short:   "Manage the images that jobs run on, on this host",
		Example: "  kiln image list\n  kiln image build science --pip sympy\n  kiln image add app app.tar",
		Args:    cobra.NoArgs,
		RunE:    showHelp,
	}
	cmd.PersistentFlags().StringVar(&c.dir, "image-dir", image.DefaultDir, "the `DIR` that holds images")
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON Lines")
	c.logs.addFlags(cmd.PersistentFlags(), "info")
	cmd.AddCommand(c.newAdd(), c.newBuild(), c.newList(), c.newRemove())
	return cmd
}

// withStore makes a command's RunE of work.
func (c *imageCommands) withStore(work func(context.Context, *image.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := image.Open(c.dir, c.logs.logger(c.term))
		if err != nil {
			return err
		}
		err = errors.Join(work(cmd.Context(), store, args), store.Close())
		switch {
		case errors.Is(err, image.ErrNotFound), errors.As(err, new(*image.InvalidError)):
			return badInput(err)
		case errors.Is(err, os.ErrPermission) && os.Geteuid() != 0:
			return fmt.Errorf("%w; try sudo", err)
		}
		return err
	}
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
		RunE: c.withStore(func(ctx context.Context, store *image.Store, args []string) error {
			source.Ref = args[1]
			return c.show(store.Add(ctx, args[0], source))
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
		RunE: c.withStore(func(ctx context.Context, store *image.Store, args []string) error {
			name := args[0]
			if file == "" && reflect.ValueOf(flags).IsZero() {
				if !image.IsBuiltIn(name) {
					return badInput(fmt.Errorf("%s is not one of the built-in images %q; say what goes in it with --apt, --pip, --npm or --recipe", name, image.BuiltIn()))
				}
				if _, err := store.Get(ctx, name); err != nil {
					return err
				}
				return c.show(store.Describe(name))
			}
			recipe, err := readRecipe(file, flags)
			if err != nil {
				return badInput(err)
			}
			return c.show(store.Build(ctx, name, recipe))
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

// readRecipe returns the recipe in file, if one is named, with the flags added.
func readRecipe(file string, flags image.Recipe) (recipe image.Recipe, err error) {
	if file != "" {
		data, err := readRecipeFile(file)
		if err != nil {
			return recipe, err
		}
		if recipe, err = image.ParseRecipe(data); err != nil {
			return recipe, fmt.Errorf("%s: %w", file, err)
		}
	}
	if flags.From != "" {
		recipe.From, recipe.Debian = flags.From, ""
	} else if recipe.From == "" && recipe.Debian == "" {
		recipe.From = "base"
	}
	recipe.Apt = append(recipe.Apt, flags.Apt...)
	recipe.Pip = append(recipe.Pip, flags.Pip...)
	recipe.Npm = append(recipe.Npm, flags.Npm...)
	recipe.Env = append(recipe.Env, flags.Env...)
	recipe.Run = append(recipe.Run, flags.Run...)
	return recipe, nil
}

// recipeReadBytes is well above what ParseRecipe takes, so a file that is cut here is refused there.
const recipeReadBytes = 64 << 20

func readRecipeFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, recipeReadBytes))
}

// show prints the image that a verb has made.
func (c *imageCommands) show(info image.Info, err error) error {
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.printJSON(info)
	}
	return c.term.printTable([][]string{{info.Name + "@" + info.Digest}})
}

func (c *imageCommands) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the images that are here, and the built-in ones",
		Example: "  kiln image list --json",
		Args:    cobra.NoArgs,
		RunE: c.withStore(func(_ context.Context, store *image.Store, _ []string) error {
			infos, err := store.List()
			if err != nil {
				return err
			}
			list := c.term.newListing(c.json, "NAME", "DIGEST", "SIZE", "CREATED", "SOURCE")
			for _, info := range infos {
				cells := []string{info.Name, "-", "-", "on first use", info.Source}
				if info.Digest != "" {
					cells[1], cells[2] = info.Digest[:len("sha256:")+12], fmt.Sprintf("%.1f MB", float64(info.Size)/1e6)
					cells[3] = info.Created.Local().Format(time.DateTime)
				}
				if err := list.add(info, cells...); err != nil {
					return err
				}
			}
			return list.finish()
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
		RunE: c.withStore(func(ctx context.Context, store *image.Store, names []string) error {
			var errs []error
			for _, name := range names {
				errs = append(errs, store.Remove(ctx, name))
			}
			return errors.Join(errs...)
		}),
	}
}
