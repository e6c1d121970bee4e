package runner

import (
	"context"
	"path"
	"slices"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// Scaffolding is the sources that a step's tests or entry point add beside its code. In a held
// sandbox they must go with the step, or a later compiler would take them for part of its program.

func (s *stage) noteScaffolding(values scope, sources []sandbox.File) error {
	plain, err := values.limitedTo(s.spec).expandMap(values.language.Sources)
	for _, source := range sources {
		if _, isCode := plain[source.Path]; !isCode {
			s.holder.scaffolding = append(s.holder.scaffolding, path.Join(s.dir, source.Path))
		}
	}
	return err
}

func (h *holder) removeScaffolding(ctx context.Context) {
	if len(h.scaffolding) > 0 && h.box.Alive() {
		// If the sandbox has died of this, the caller sees that.
		_, _ = h.box.Run(ctx, sandbox.Command{
			Argv: slices.Concat([]string{"rm", "-f"}, h.scaffolding), Env: baseEnvironment(h.spec).list(), Dir: "/",
			Wall: settlePatience, CPU: settlePatience, OutputBytes: wire.ChunkBytes, KeepOthers: true,
		})
	}
	h.scaffolding = nil
}
