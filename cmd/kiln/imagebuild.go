package main

import (
	"context"
	"errors"
	"reflect"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
)

type imageBuildCommand struct {
	*imageCommands
	build            jobs.Build
	dockerfile       string
	buildArgs, allow []string
	private          bool

	recipeFile string
	recipe     image.Recipe
}

func (c *imageCommands) newBuild() *cobra.Command {
	b := &imageBuildCommand{imageCommands: c}
	cmd := &cobra.Command{
		Use:   "build NAME [DIR]",
		Short: "Build a Dockerfile, add packages to an image, or build a built-in one now",
		Long: `Build an image and give it a name, in place of any that had it.

With DIR, the fleet builds the Dockerfile there. Each RUN gets a sandbox, with the
tenant's isolation and network. Without DIR, the flags and --recipe say what to add
to an image. Root on a worker's host builds such a recipe on that host and for it
alone, unless --fleet is given or the fleet has either image.`,
		Example: `  kiln image build app ./app --build-arg VERSION=1.4
  kiln image build tools --pip sympy --apt graphviz
  kiln image build tools --recipe tools.yaml --fleet
  kiln image build base`,
		Args: cobra.RangeArgs(1, 2),
		RunE: runE(b.runBuild),
	}
	flags := cmd.Flags()
	flags.StringVarP(&b.dockerfile, "dockerfile", "f", "", "the Dockerfile's `PATH` (default DIR/Dockerfile)")
	flags.StringArrayVar(&b.buildArgs, "build-arg", nil, "give an ARG a value, as `NAME=value` (repeatable)")
	flags.StringVar(&b.build.Target, "target", "", "build this `STAGE`, and not the last")
	flags.BoolVar(&b.build.IgnoreMetadata, "ignore-metadata", false, "skip CMD, EXPOSE, LABEL and their like, in place of refusing them")
	flags.BoolVar(&b.build.NoCache, "no-cache", false, "run every instruction again")
	flags.StringSliceVar(&b.allow, "allow", nil, "the `HOSTS` that the build may reach (default all that the tenant may)")
	flags.BoolVar(&b.build.Shared, "shared", false, "let every tenant use it, which needs the operator's key")
	flags.BoolVar(&b.private, "private", false, "keep a recipe's image to this tenant, even with the operator's key")
	for _, name := range []string{"wall-seconds", "total-seconds", "cpus", "memory-mb", "disk-mb", "pids"} {
		flags.AddFlag(limitFlags(&b.build.Limits).Lookup(name))
	}

	flags.StringVar(&b.recipeFile, "recipe", "", "start from the recipe in this YAML `file`")
	flags.StringVar(&b.recipe.From, "from", "", "the `image` to add to (default base)")
	flags.StringArrayVar(&b.recipe.Apt, "apt", nil, "install a Debian `package` (repeatable)")
	flags.StringArrayVar(&b.recipe.Pip, "pip", nil, "install a Python `package` (repeatable)")
	flags.StringArrayVar(&b.recipe.Npm, "npm", nil, "install a Node `package` (repeatable)")
	flags.StringArrayVar(&b.recipe.Env, "env", nil, "set `NAME=value` for the build and every job (repeatable)")
	flags.StringArrayVar(&b.recipe.Run, "run", nil, "then run a shell `script` as root (repeatable)")
	return cmd
}

func limitFlags(limits *jobs.Limits) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	cliflag.AddLimits(flags, limits, "", "the build's limits.%s")
	return flags
}

func (b *imageBuildCommand) runBuild(ctx context.Context, args []string) (err error) {
	b.build.Name = args[0]
	if b.allow != nil {
		b.build.Network = &jobs.Network{Allow: b.allow}
	}
	hasRecipe := b.recipeFile != "" || !reflect.ValueOf(b.recipe).IsZero()
	switch {
	case len(args) == 1 && (b.dockerfile != "" || b.buildArgs != nil || b.build.Target != ""):
		return exit.BadInput(errors.New("a Dockerfile needs the directory of its context; name that after NAME"))
	case len(args) == 2 && (hasRecipe || b.thisHost):
		return exit.BadInput(errors.New("a Dockerfile is built by the fleet, so DIR cannot go with a recipe or --this-host"))
	case len(args) == 2:
		return b.buildDockerfile(ctx, args[1])
	case hasRecipe:
		return b.buildRecipe(ctx)
	}
	return admin.WithImages(b.dir, b.logs.Logger(b.term), func(host *image.Store) error {
		return b.showOfHost(admin.BuildBuiltIn(ctx, host, b.build.Name))
	})
}

func (b *imageBuildCommand) buildDockerfile(ctx context.Context, dir string) (err error) {
	b.build.Args, err = cliflag.ParseEnv(b.buildArgs)
	if err != nil {
		return exit.BadInput(err)
	}
	b.fleet = true
	return b.run(ctx, func(fleet remote.Images) error {
		return b.showOfFleet(fleet.BuildDockerfile(ctx, b.build, dir, b.dockerfile))
	}, nil)
}

func (b *imageBuildCommand) buildRecipe(ctx context.Context) error {
	recipe, err := admin.ReadRecipe(b.recipeFile, b.recipe)
	if err != nil {
		return exit.BadInput(err)
	}
	b.thisHost = b.thisHost || !b.fleet && (recipe.Debian != "" || image.IsBuiltIn(b.build.Name))
	onHost := func(host *image.Store) error { return b.showOfHost(host.Build(ctx, b.build.Name, recipe)) }
	return b.run(ctx, func(fleet remote.Images) error {
		// On the host it has the host's network, which the tenant may not have.
		if !b.fleet && b.managesHost() && jobs.IsImageName(recipe.From) && !fleet.HasAny(ctx, recipe.From, b.build.Name) {
			return admin.WithImages(b.dir, fleet.Log, onHost)
		}
		fleet.ShareIfAllowed = !b.private
		return b.showOfFleet(fleet.BuildRecipe(ctx, b.build, recipe))
	}, onHost)
}
