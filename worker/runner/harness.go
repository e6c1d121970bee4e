package runner

import (
	"context"
	"path"
	"slices"
)

// A step's tests or entry point add source files beside its code: its test harness. In a held sandbox
// these must be removed after the step, or a later compiler would take them for part of its program.

// noteHarness remembers the sources that the step's code would not have had without tests or an entry point.
func (h *heldSandbox) noteHarness(program *stage, code programCode) error {
	plain, err := code.values.limitedTo(program.spec).expandMap(code.values.language.Sources)
	if err != nil {
		return err
	}
	for _, source := range code.sources {
		if _, isCode := plain[source.Path]; !isCode {
			h.harness = append(h.harness, path.Join(program.dir, source.Path))
		}
	}
	return nil
}

func (h *heldSandbox) removeHarness(ctx context.Context) {
	if len(h.harness) > 0 && h.base.box.Alive() {
		remove := cleanUpCommand(slices.Concat([]string{"rm", "-f"}, h.harness), baseEnvironment(h.base.spec), "/")
		_, _ = h.base.box.Run(ctx, remove) // The caller checks whether the sandbox is still alive.
	}
	h.harness = nil
}
