package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
)

// WithImages opens the image store in dir, calls use with it, and closes it. It marks the errors that are the user's mistakes.
func WithImages(dir string, log *slog.Logger, use func(*image.Store) error) error {
	images, err := image.Open(dir, log)
	if err != nil {
		return err
	}
	err = use(images)
	return MarkImageError(errors.Join(err, images.Close()))
}

// MarkImageError marks an error that is the user's mistake, and returns any other unchanged.
func MarkImageError(err error) error {
	switch {
	case errors.Is(err, image.ErrNotFound), errors.As(err, new(*image.InvalidError)):
		return exit.BadInput(err)
	case errors.Is(err, os.ErrPermission) && os.Geteuid() != 0:
		return fmt.Errorf("%w; try sudo", err)
	}
	return err
}

// WithHostImages returns a fleet's images together with those in dir, which has the details of any that are a worker's own.
func WithHostImages(fleet []jobs.Image, dir string) []image.Info {
	byName := map[string]image.Info{}
	if image.InUse(dir) {
		// The fleet's list stands without them.
		_ = WithImages(dir, nil, func(host *image.Store) error {
			infos, err := host.List()
			for _, info := range infos {
				byName[info.Name] = info
			}
			return err
		})
	}
	for _, each := range fleet {
		if _, onHost := byName[each.Name]; each.Digest != "" || !onHost {
			byName[each.Name] = image.Info{Name: each.Name, Digest: each.Digest, Env: each.Env, Source: each.Source, Size: each.Size, Created: each.Created}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b image.Info) int { return strings.Compare(a.Name, b.Name) })
}

// BuildBuiltIn builds the built-in image of that name, unless it is there.
func BuildBuiltIn(ctx context.Context, images *image.Store, name string) (image.Info, error) {
	if !image.IsBuiltIn(name) {
		return image.Info{}, exit.BadInput(fmt.Errorf("%s is not one of the built-in images %q; say what goes in it with a directory that has a Dockerfile, or with --apt, --pip, --npm or --recipe", name, image.BuiltIn()))
	}
	if _, err := images.Get(ctx, name); err != nil {
		return image.Info{}, err
	}
	return images.Describe(name)
}

// ReadRecipe returns the recipe in file, if one is named, with the flags added.
func ReadRecipe(file string, flags image.Recipe) (recipe image.Recipe, err error) {
	if file != "" {
		data, err := readRecipeFile(file)
		if err != nil {
			return recipe, err
		}
		recipe, err = image.ParseRecipe(data)
		if err != nil {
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
