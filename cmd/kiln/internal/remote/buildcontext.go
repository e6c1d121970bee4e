package remote

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/dockerfile"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/image/layer"
)

// BuildDockerfile builds the Dockerfile at file, or else the one in dir, with dir as its context.
func (m Images) BuildDockerfile(ctx context.Context, build jobs.Build, dir, file string) (jobs.Image, error) {
	file = cmp.Or(file, filepath.Join(dir, "Dockerfile"))
	text, err := readText(file, jobs.MaxDockerfileBytes)
	if err != nil {
		return jobs.Image{}, exit.BadInput(err)
	}
	// A mistake shows before a large context is uploaded.
	build.Dockerfile = text
	if _, err := dockerfile.Parse(build); err != nil {
		return jobs.Image{}, exit.BadInput(fmt.Errorf("%s: %w", file, err))
	}
	ignored, err := readIgnored(file+".dockerignore", filepath.Join(dir, ".dockerignore"))
	if err != nil {
		return jobs.Image{}, exit.BadInput(err)
	}
	build.Context, err = m.Upload(ctx, contextOf(dir, ignored))
	if errors.As(err, new(*fs.PathError)) {
		err = exit.BadInput(err)
	}
	if err != nil {
		return jobs.Image{}, err
	}
	return m.Build(ctx, build)
}

// BuildRecipe builds a recipe that starts from an image.
func (m Images) BuildRecipe(ctx context.Context, build jobs.Build, recipe image.Recipe) (_ jobs.Image, err error) {
	var files func(layer.Visitor) error
	base, _ := m.Kiln.Image(ctx, recipe.From) // The build says what is wrong with it.
	build.Dockerfile, files, err = recipe.Dockerfile(base.User)
	if err != nil {
		return jobs.Image{}, exit.BadInput(err)
	}
	build.Context, err = m.Upload(ctx, files)
	if err != nil {
		return jobs.Image{}, err
	}
	return m.Build(ctx, build)
}

func readText(name string, maxBytes int64) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case int64(len(text)) > maxBytes:
		err = fmt.Errorf("%s is larger than the maximum of %d MiB", name, maxBytes>>20)
	case err == nil && !utf8.Valid(text):
		err = fmt.Errorf("%s is not UTF-8; save it as that", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

const maxIgnoreBytes = 1 << 20

// readIgnored reads the first of those files that exists.
func readIgnored(names ...string) (*patternmatcher.PatternMatcher, error) {
	for _, name := range names {
		text, err := readText(name, maxIgnoreBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		patterns, readErr := ignorefile.ReadAll(strings.NewReader(text))
		matcher, err := patternmatcher.New(patterns)
		if err := errors.Join(readErr, err); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return matcher, nil
	}
	return patternmatcher.New(nil)
}

// contextOf returns a walk over what is in dir and not ignored. An ignored directory is sent only if an exception keeps something in it.
func contextOf(dir string, ignored *patternmatcher.PatternMatcher) func(layer.Visitor) error {
	return func(visit layer.Visitor) error {
		var pending []*tar.Header // The ignored directories above the current file.
		return image.WalkDir(dir, func(name string, info fs.FileInfo) (bool, error) {
			skip, err := ignored.MatchesOrParentMatches(name)
			return name != "." && skip && (!info.IsDir() || !ignored.Exclusions()), err
		}, func(header *tar.Header, data io.Reader) error {
			header.Uid, header.Gid = 0, 0
			pending = slices.DeleteFunc(pending, func(above *tar.Header) bool { return !strings.HasPrefix(header.Name, above.Name+"/") })
			if skip, _ := ignored.MatchesOrParentMatches(header.Name); skip && header.Name != "." {
				pending = append(pending, header)
				return nil
			}
			for _, above := range pending {
				if err := visit(above, strings.NewReader("")); err != nil {
					return err
				}
			}
			pending = nil
			return visit(header, data)
		})
	}
}
