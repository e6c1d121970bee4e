package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
)

type doctorCommand struct {
	term     *terminal
	backends backendSettings
	logging  logSettings
	json     bool
}

func newDoctorCommand(term *terminal) *cobra.Command {
	c := &doctorCommand{term: term}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, and try a real sandbox on each backend",
		Long: `Say what this host lacks and how to mend it, run test programs on each backend,
and recommend one. The exit code is 0 if a backend works.`,
		Example: "  sudo kiln doctor\n  sudo kiln doctor --backend firecracker --firecracker-console",
		Args:    cobra.NoArgs,
		RunE:    runner(c.run).cobra,
	}
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON, one finding on each line")
	c.backends.addFlags(cmd.Flags(), autoBackend)
	c.logging.addFlags(cmd.Flags(), "warn")
	return cmd
}

func (c *doctorCommand) run(ctx context.Context, _ []string) error {
	for _, finding := range doctor.Host(c.backends.agent, c.backends.imageDir) {
		if err := c.print(finding); err != nil {
			return err
		}
	}
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		return err
	}
	images, err := image.Open(c.backends.imageDir, c.logging.announcer(c.term))
	if err != nil {
		return err
	}
	defer images.Close()

	log, best := c.logging.logger(c.term), ""
	for _, candidate := range c.backends.candidates(log) {
		finding := c.backends.trial(images, languages, log).Check(ctx, candidate)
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
	case best == string(jobs.IsolationDocker):
		return c.term.output([]byte("\nOnly --backend docker works. It shares the host's kernel, so give it only code that you trust.\n"))
	}
	return c.term.output(fmt.Appendf(nil, "\nRecommended: --backend %s\n", best))
}

func (c *doctorCommand) print(finding doctor.Finding) error {
	if c.json {
		return c.term.printJSON(finding)
	}
	mark := paint(c.term.stdout, green, "ok")
	if !finding.OK {
		mark = paint(c.term.stdout, red, "no")
	}
	return c.term.output(fmt.Appendf(nil, "%s  %-12s %s\n", mark, finding.Name, printable(strings.Join(strings.Fields(finding.Detail), " "))))
}
