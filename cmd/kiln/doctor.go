package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/cmd/kiln/internal/node"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
)

type doctorCommand struct {
	term     *term.Terminal
	backends node.BackendFlags
	logging  cliflag.Logging
	json     bool
}

func newDoctorCommand(terminal *term.Terminal) *cobra.Command {
	c := &doctorCommand{term: terminal}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, and try a real sandbox on each backend",
		Long: `Say what this host lacks and how to mend it, run test programs on each backend,
and recommend one. The exit code is 0 if a backend works.`,
		Example: "  sudo kiln doctor\n  sudo kiln doctor --backend firecracker --firecracker-console",
		Args:    cobra.NoArgs,
		RunE:    runE(c.run),
	}
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON, one finding on each line")
	c.backends.AddFlags(cmd.Flags(), node.AutoBackend)
	c.logging.AddFlags(cmd.Flags(), "warn")
	return cmd
}

func (c *doctorCommand) run(ctx context.Context, _ []string) error {
	for _, finding := range doctor.Host(c.backends.Agent, c.backends.ImageDir) {
		if err := c.print(finding); err != nil {
			return err
		}
	}
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		return err
	}
	images, err := image.Open(c.backends.ImageDir, c.logging.ProgressLogger(c.term))
	if err != nil {
		return err
	}
	defer images.Close()

	log := c.logging.Logger(c.term)
	best := ""
	for _, candidate := range c.backends.Candidates(log) {
		finding := c.backends.Trial(images, languages, log).Check(ctx, candidate)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := c.print(finding); err != nil {
			return err
		}
		if finding.OK && best == "" {
			best = finding.Name
		}
	}
	switch {
	case best == "":
		return errors.New("no backend works yet; mend what is marked above")
	case c.json:
		return c.print(doctor.Finding{Name: "recommended", OK: true, Detail: best})
	}
	return c.term.PrintRecommendation(best)
}

func (c *doctorCommand) print(finding doctor.Finding) error {
	if c.json {
		return c.term.PrintJSON(finding)
	}
	return c.term.PrintCheck(finding.Name, finding.OK, finding.Detail)
}
