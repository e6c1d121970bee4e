package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"example.com/kiln/jobs/dockerfile"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/runner"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// stage is one stage of a Dockerfile while it is built, and afterwards.
type stage struct {
	*builder
	image
	file   *dockerfile.File
	parsed dockerfile.Stage
	// earlier has the stages before it, and nil for those that are not needed.
	earlier   []*stage
	args, env dockerfile.Variables
}

func (b *builder) fromDockerfile(ctx context.Context) (image, error) {
	file, err := dockerfile.Parse(b.spec.Build)
	if err != nil {
		return image{}, failed("%v", err)
	}
	stages := make([]*stage, file.Target+1)
	for i := range stages {
		if !file.Stages[i].Needed {
			continue
		}
		stages[i] = &stage{builder: b, file: file, parsed: file.Stages[i], earlier: stages[:i]}
		if err := stages[i].build(ctx); err != nil {
			return image{}, err
		}
	}
	return stages[file.Target].image, nil
}

func (s *stage) build(ctx context.Context) error {
	s.sandboxes.Logf("Line %d: FROM %s", s.parsed.Line, s.parsed.Base.Image)
	if err := s.begin(ctx); err != nil {
		return runner.Explain(asFault(err), fmt.Sprintf("FROM on line %d failed.", s.parsed.Line))
	}
	for _, command := range s.parsed.Commands {
		line := dockerfile.Line(command)
		s.sandboxes.Logf("Line %d: %.300s", line, fmt.Sprint(command))
		if err := s.carryOut(ctx, command); err != nil {
			return runner.Explain(asFault(err), fmt.Sprintf("%s on line %d failed.", strings.ToUpper(command.Name()), line))
		}
	}
	s.config.Env = nil
	for _, name := range s.env.Keys() {
		s.config.Env = append(s.config.Env, name+"="+s.env[name])
	}
	return nil
}

func (s *stage) begin(ctx context.Context) (err error) {
	s.image, err = s.source(ctx, s.parsed.Base)
	s.layers = slices.Clip(s.layers)
	s.args, s.env = dockerfile.Variables{}, dockerfile.Variables{"PATH": defaultPath}
	if s.parsed.Base.Stage >= 0 {
		s.args = maps.Clone(s.earlier[s.parsed.Base.Stage].args)
	}
	for _, setting := range s.config.Env {
		name, value, _ := strings.Cut(setting, "=")
		s.env[name] = value
	}
	return err
}

func (s *stage) source(ctx context.Context, source dockerfile.Source) (image, error) {
	switch {
	case source.Stage >= 0:
		return s.earlier[source.Stage].image, nil
	case source.Image == dockerfile.Scratch:
		return image{}, nil
	}
	return s.base(ctx, source.Image)
}

// variables returns what an instruction sees. ENV wins over ARG.
func (s *stage) variables() dockerfile.Variables {
	all := maps.Clone(s.args)
	maps.Copy(all, s.env)
	return all
}

func (s *stage) carryOut(ctx context.Context, command instructions.Command) error {
	if err := s.expand(command); err != nil {
		return failed("%v", err)
	}
	switch c := command.(type) {
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			if err := s.env.Set(pair.Key, pair.Value); err != nil {
				return failed("%v", err)
			}
		}
	case *instructions.UserCommand:
		s.config.User = c.User
	case *instructions.ShellCommand:
		s.config.Shell = c.Shell
	case *instructions.WorkdirCommand:
		s.config.Workdir = s.absolute(c.Path)
		return s.makeWorkdir(ctx)
	case *instructions.RunCommand:
		return s.run(ctx, c)
	case *instructions.CopyCommand:
		return s.copy(ctx, copying{SourcesAndDest: c.SourcesAndDest, from: c.From, chown: c.Chown, chmod: c.Chmod})
	case *instructions.AddCommand:
		return s.copy(ctx, copying{SourcesAndDest: c.SourcesAndDest, chown: c.Chown, chmod: c.Chmod, add: c})
	case *instructions.ArgCommand: // Expanding it has declared it.
	default:
		s.sandboxes.Logf("(skipped)")
	}
	return nil
}

// expand replaces the variables in a command. Those in a RUN are left to its shell.
func (s *stage) expand(command instructions.Command) (err error) {
	variables := s.variables()
	switch c := command.(type) {
	case *instructions.ArgCommand:
		return s.file.Declare(c, s.args, variables, s.spec.Build.Args)
	case *instructions.RunCommand:
		return nil
	case instructions.SupportsSingleWordExpansion:
		err = c.Expand(func(word string) (string, error) { return s.file.Expand(word, variables) })
	}
	if c, ok := command.(instructions.SupportsSingleWordExpansionRaw); ok && err == nil {
		err = c.ExpandRaw(func(text string) (string, error) { return s.file.ExpandHeredoc(text, variables) })
	}
	return err
}

// absolute returns a path that may be relative to the working directory.
func (s *stage) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(cmp.Or(s.config.Workdir, "/"), name)
}

// addLayer adds the layer that fill writes, unless the same step has been taken on the same layers before, by the same tenant.
// step describes all that fill depends on.
func (s *stage) addLayer(ctx context.Context, step any, fill func(*layer.Builder) error) error {
	if len(s.layers) >= layer.MaxLayers {
		return failed("the image would have more than the maximum of %d layers", layer.MaxLayers)
	}
	budget := s.Layers.NewBudget()
	for _, path := range s.layers.Paths() {
		if err := budget.SpendLayer(path); err != nil {
			return err
		}
	}
	key := layercache.Key("build", s.Claim.TenantID, s.layers.Digests(), step)
	made, err := s.findLayer(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		made, err = s.keep(s.Layers.Write(budget, fill))
		if err == nil {
			err = s.persist(ctx, func() error { return s.Layers.Share(ctx, made, key) })
		}
	}
	if err == nil {
		s.layers = append(s.layers, made)
	}
	return err
}

// findLayer asks the fleet even for a layer that this worker has made, since a build without the cache may have replaced the layer.
func (s *stage) findLayer(ctx context.Context, key string) (found layercache.Layer, err error) {
	if s.spec.Build.NoCache {
		return found, store.ErrNotFound
	}
	var missing bool
	err = s.persist(ctx, func() error {
		digest, err := s.Layers.Store.SharedFile(ctx, key)
		if err == nil {
			found, err = s.keep(s.Layers.Open(ctx, digest, io.Discard))
		}
		if missing = errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged); missing {
			return nil
		}
		return err
	})
	if missing {
		return found, store.ErrNotFound
	}
	if err == nil {
		s.sandboxes.Logf("(cached)")
	}
	return found, err
}
