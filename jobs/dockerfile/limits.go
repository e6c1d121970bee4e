package dockerfile

import (
	"fmt"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"example.com/kiln/jobs"
)

const (
	maxInstructions = 2000
	// maxLines includes those of here-documents.
	maxLines = 50_000
	// maxInstructionBytes is twice the longest command that Linux would hand to a shell.
	maxInstructionBytes = 256 << 10
	maxAssignments      = 5000
)

// checkSize comes before the parser, whose stack grows with the depth of nested variables, and its time with that and a line's length.
func checkSize(text string) error {
	if len(text) > jobs.MaxDockerfileBytes || strings.Count(text, "\n") > maxLines {
		return fmt.Errorf("is larger than the maximum of %d MiB or %d lines", jobs.MaxDockerfileBytes>>20, maxLines)
	}
	// A line may be continued between the two characters.
	if min(strings.Count(text, "$"), strings.Count(text, "{")) > 2*maxReferences {
		return fmt.Errorf("has more than the maximum of %d variables in braces", 2*maxReferences)
	}
	continued := 0
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.HasSuffix(line, `\`) || strings.HasSuffix(line, "`"):
			continued += len(line)
		default:
			continued = 0
		}
		if continued > maxInstructionBytes {
			return fmt.Errorf("has an instruction that is longer than the maximum of %d KiB", maxInstructionBytes>>10)
		}
	}
	return nil
}

func countAssignments(stages []instructions.Stage, global []instructions.ArgCommand) (count int) {
	for _, command := range global {
		count += len(command.Args)
	}
	for _, stage := range stages {
		for _, command := range stage.Commands {
			switch c := command.(type) {
			case *instructions.ArgCommand:
				count += len(c.Args)
			case *instructions.EnvCommand:
				count += len(c.Env)
			}
		}
	}
	return count
}
