package image

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Build makes an image by a recipe and gives it the name, in place of any that had it.
// It needs root and the host's network. What it installs and runs is trusted.
func (s *Store) Build(ctx context.Context, name string, recipe Recipe) (Info, error) {
	if err := errors.Join(checkName(name), recipe.check()); err != nil {
		return Info{}, err
	}
	return s.build(ctx, name, recipe, "")
}

func (s *Store) buildBuiltIn(ctx context.Context, name string) (Info, error) {
	return s.build(ctx, name, builtIns()[name], recipeID(name))
}

// build follows recipe. With the id of a built-in one, it takes what another process has just built.
func (s *Store) build(ctx context.Context, name string, recipe Recipe, id string) (Info, error) {
	if os.Geteuid() != 0 {
		return Info{}, fmt.Errorf("image %s has to be built, which needs root", name)
	}
	info := Info{Source: "debian " + recipe.Debian, Env: recipe.Env, Recipe: id}
	var baseRoot string
	if recipe.From != "" {
		// This comes before the lock, as an image may be built on its own last version.
		bases := &Store{dir: s.dir, log: s.log, pins: map[string]*os.File{}}
		defer bases.Close()
		base, err := bases.Get(ctx, recipe.From)
		if err != nil {
			return Info{}, err
		}
		baseRoot, info.Source, info.Env = base.RootFS, "built on "+base.String(), mergeEnv(base.Env, recipe.Env)
	}

	st, err := s.begin(ctx, name)
	if err != nil {
		return Info{}, err
	}
	defer st.end()
	if id != "" {
		if built, err := s.Describe(name); err == nil {
			return built, nil
		}
		info.Source = builtInSource
	}

	s.log.Info("building the image, which may take a few minutes", "image", name, "dir", s.dir)
	began := time.Now()
	if baseRoot != "" {
		err = unpack(ctx, baseRoot, st.tree())
	} else {
		err = st.bootstrap(ctx, recipe.Debian, recipe.Apt)
		recipe.Apt = nil
	}
	if err == nil {
		err = st.follow(ctx, recipe, info.Env)
	}
	if err == nil {
		info, err = st.commit(ctx, info)
	}
	if err != nil {
		return Info{}, s.blameFullDisk(ctx, name, fmt.Errorf("build image %s: %w", name, err))
	}
	s.log.Info("built the image", "image", name, "took", time.Since(began).Round(time.Second))
	return info, nil
}

// debianKeys are Debian's public keys for release 13, which the keyring of an older host lacks.
//
//go:embed recipes/debian-keys.asc
var debianKeys []byte

const hostDebianKeys = "/usr/share/keyrings/debian-archive-keyring.gpg"

// dpkgOptions stay in the image, so that later packages bring no manuals either.
const dpkgOptions = `force-unsafe-io
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*
path-exclude=/usr/share/man/*
path-include=/usr/share/man/man[1-9]`

// bootstrap installs a minimal Debian with packages in the tree, from mmdebstrap's default mirror.
func (st *stage) bootstrap(ctx context.Context, release string, packages []string) error {
	keys := filepath.Join(st.dir, "keys")
	if err := errors.Join(os.Mkdir(keys, 0o755), os.WriteFile(filepath.Join(keys, "debian.asc"), debianKeys, 0o644)); err != nil {
		return err
	}
	// mmdebstrap would trust the host's keyring alone, unless all of it is among ours.
	if hostKeys, err := os.ReadFile(hostDebianKeys); err == nil {
		if err := os.WriteFile(filepath.Join(keys, "host.gpg"), hostKeys, 0o644); err != nil {
			return err
		}
	}
	args := []string{"mmdebstrap", "--mode=root", "--variant=apt", "--keyring=" + keys, "--dpkgopt=" + dpkgOptions,
		`--aptopt=APT::Sandbox::User "root"`} // apt's own user cannot enter the stage.
	if len(packages) > 0 {
		args = append(args, "--include="+strings.Join(packages, ","))
	}
	return runTool(ctx, unshared(ctx, append(args, release, st.tree())...))
}

// The scripts that install packages. pip and npm are installed first where they are missing.
const (
	aptFunction = `
apt_install() {
	command -v apt-get >/dev/null || { echo "the image has no apt-get, to install $*"; exit 1; }
	apt-get -qq update
	apt-get -qqy --no-install-recommends install "$@"
	apt-get clean
	rm -rf /var/lib/apt/lists/* /var/log/apt/*
}
`
	aptScript = aptFunction + `apt_install "$@"`
	pipScript = aptFunction + `
python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip
python3 -m pip install --quiet "$@"`
	// Both require and import find a package in /node_modules, from any directory.
	npmScript = aptFunction + `
command -v npm >/dev/null || apt_install npm
npm install --global --no-audit --no-fund "$@"
[ -e /node_modules ] || ln -s "$(npm root --global)" /node_modules`
)

// install is one run of a package manager.
type install struct {
	tool, script string
	packages     []string
}

func (r Recipe) installs() []install {
	all := []install{{"apt", aptScript, r.Apt}, {"pip", pipScript, r.Pip}, {"npm", npmScript, r.Npm}}
	return slices.DeleteFunc(all, func(step install) bool { return len(step.packages) == 0 })
}

// follow applies a recipe to the tree that it starts from.
func (st *stage) follow(ctx context.Context, recipe Recipe, env []string) error {
	root, err := os.OpenRoot(st.tree())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := errors.Join(makeMountPoints(root), lendNameService(root)); err != nil {
		return err
	}

	for _, step := range recipe.installs() {
		st.store.log.Info("installing packages", "image", st.name, step.tool, strings.Join(step.packages, " "))
		if err := runInTree(ctx, st.tree(), env, step.script, step.packages...); err != nil {
			return fmt.Errorf("install %s packages: %w", step.tool, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(recipe.Files)) {
		if err := replaceFile(root, name, recipe.Files[name]); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
	}
	for i, script := range recipe.Run {
		if err := runInTree(ctx, st.tree(), env, script); err != nil {
			return fmt.Errorf("run script %d: %w", i+1, err)
		}
	}
	return nil
}
