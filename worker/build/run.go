package build

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/runner"
)

func (s *stage) run(ctx context.Context, c *instructions.RunCommand) error {
	// A base image may name a directory that it does not have.
	if err := s.makeWorkdir(ctx); err != nil {
		return err
	}
	command, err := s.commandFor(c)
	if err != nil {
		return err
	}
	return s.addLayer(ctx, command, func(builder *layer.Builder) error {
		mounted, release, err := s.Layers.Mount(ctx, s.layers.Digests(), layercache.ForBuild)
		if err != nil {
			return err
		}
		defer release()
		beneath, err := layer.OpenSpec(sandbox.Spec{Image: mounted, Root: true})
		if err != nil {
			return err
		}
		defer beneath.Close()
		command.Image = mounted
		command.Image.Name, command.Image.Digest = s.spec.Build.Name, "build"
		return s.sandboxes.Run(ctx, command, func(changes io.Reader) error {
			return layer.ReadTar(ctx, changes, func(header *tar.Header, data io.Reader) error { return builder.AddChange(header, data, beneath.Root) })
		})
	})
}

func (s *stage) commandFor(c *instructions.RunCommand) (runner.BuildCommand, error) {
	files, err := layer.Open(s.layers.Paths(), true)
	if err != nil {
		return runner.BuildCommand{}, err
	}
	defer files.Close()
	user, home, err := findUser(files.Root, s.config.User)
	command := runner.BuildCommand{Argv: c.CmdLine, Env: s.variables(), Dir: cmp.Or(s.config.Workdir, "/"), User: user}
	if _, set := command.Env["HOME"]; !set {
		command.Env["HOME"] = home
	}
	if len(c.Files) > 0 {
		command.Argv, command.Script = withHeredocs(c)
	}
	if c.PrependShell {
		shell := s.config.Shell
		if len(shell) == 0 {
			shell = []string{"/bin/sh", "-c"}
		}
		command.Argv = append(slices.Clone(shell), strings.Join(command.Argv, " "))
	}
	if len(command.Argv) == 0 {
		return command, failed("it has no command")
	}
	return command, err
}

// withHeredocs returns the shell's text for a RUN that has here-documents, and any script that this runs.
func withHeredocs(c *instructions.RunCommand) (text []string, script []byte) {
	line := strings.Join(c.CmdLine, " ")
	if parser.MustParseHeredoc(line) == nil {
		// They are redirections in a command, which the shell reads itself.
		for _, file := range c.Files {
			line += "\n" + file.Data + file.Name
		}
		return []string{line}, nil
	}
	body := c.Files[0].Data
	if c.Files[0].Chomp {
		body = parser.ChompHeredocContent(body)
	}
	if strings.HasPrefix(body, "#!") {
		return []string{runner.ScriptPath}, []byte(body)
	}
	return []string{body}, nil
}
