package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"reflect"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/sandbox/image"
)

// WithImages opens the image store in dir, calls use with it, and closes it. It marks the errors that are the user's mistakes.
func WithImages(dir string, log *slog.Logger, use func(*image.Store) error) error {
	images, err := image.Open(dir, log)
	if err != nil {
		return err
	}
	err = use(images)
	err = errors.Join(err, images.Close())
	switch {
	case errors.Is(err, image.ErrNotFound), errors.As(err, new(*image.InvalidError)):
		return exit.BadInput(err)
	case errors.Is(err, os.ErrPermission) && os.Geteuid() != 0:
		return fmt.Errorf("%w; try sudo", err)
	}
	return err
}

// BuildImage builds the recipe in file with what the flags add to it. With neither, it builds the built-in image of that name.
func BuildImage(ctx context.Context, images *image.Store, name, file string, flags image.Recipe) (image.Info, error) {
	if file != "" || !reflect.ValueOf(flags).IsZero() {
		recipe, err := readRecipe(file, flags)
		if err != nil {
			return image.Info{}, exit.BadInput(err)
		}
		return images.Build(ctx, name, recipe)
	}
	if !image.IsBuiltIn(name) {
		return image.Info{}, exit.BadInput(fmt.Errorf("%s is not one of the built-in images %q; say what goes in it with --apt, --pip, --npm or --recipe", name, image.BuiltIn()))
	}
	if _, err := images.Get(ctx, name); err != nil {
		return image.Info{}, err
	}
	return images.Describe(name)
}

// readRecipe returns the recipe in file, if one is named, with the flags added.
func readRecipe(file string, flags image.Recipe) (recipe image.Recipe, err error) {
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
