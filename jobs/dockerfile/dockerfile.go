// Package dockerfile reads a Dockerfile with BuildKit's parser, and refuses by name whatever kiln does not build.
package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"example.com/kiln/jobs"
)

// Scratch is the base of a stage that starts with no files.
const Scratch = "scratch"

// File is a Dockerfile, with the arguments and the target of one build.
type File struct {
	Stages []Stage
	// Target is the index of the stage to build.
	Target int
	// Args has the values of the arguments that are declared before the first stage.
	Args Variables

	escape rune
}

// Stage is a FROM with its instructions.
type Stage struct {
	Base     Source
	Line     int
	Commands []instructions.Command
	// Sources has what each COPY --from names, by that text.
	Sources map[string]Source
	// Needed says that the target is built on it, or copies from it.
	Needed bool
}

// Source is an earlier stage, or an image if Stage is below 0.
type Source struct {
	Stage int
	Image string
}

// Parse reads the Dockerfile of a build. Its error is a *jobs.FieldError.
func Parse(build jobs.Build) (*File, error) {
	file, err := parse(build)
	if err != nil && !errors.As(err, new(*jobs.FieldError)) {
		return nil, &jobs.FieldError{Field: "dockerfile", Problem: fmt.Sprintf("%.500s", err)}
	}
	return file, err
}

func parse(build jobs.Build) (*File, error) {
	if err := checkSize(build.Dockerfile); err != nil {
		return nil, err
	}
	if strings.Contains(build.Dockerfile, "\x00") {
		return nil, errors.New("has a NUL character, so it is not text")
	}
	// The parser keeps the carriage returns in a here-document, which no shell script survives.
	text := strings.ReplaceAll(build.Dockerfile, "\r\n", "\n")
	if syntax, _, _, found := parser.DetectSyntax([]byte(text)); found && !strings.Contains(syntax, "docker/dockerfile") {
		return nil, fmt.Errorf("the syntax %q is not supported", syntax)
	}
	tree, err := parser.Parse(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if len(tree.AST.Children) > maxInstructions {
		return nil, fmt.Errorf("has more than the maximum of %d instructions", maxInstructions)
	}
	for _, node := range tree.AST.Children {
		if err := checkInstruction(node, build.IgnoreMetadata); err != nil {
			return nil, fmt.Errorf("line %d: %w", node.StartLine, err)
		}
	}
	stages, args, err := instructions.Parse(tree.AST, nil)
	if err != nil {
		return nil, err
	}
	if len(stages) == 0 {
		return nil, errors.New("has no FROM")
	}
	if countAssignments(stages, args) > maxAssignments {
		return nil, fmt.Errorf("sets more than the maximum of %d variables", maxAssignments)
	}

	file := &File{escape: tree.EscapeToken, Args: platformArgs(), Target: len(stages) - 1}
	for _, command := range args {
		if err := file.Declare(&command, file.Args, file.Args, build.Args); err != nil {
			return nil, fmt.Errorf("line %d: %w", Line(&command), err)
		}
	}
	for i := range stages {
		if err := file.addStage(stages, i); err != nil {
			return nil, err
		}
	}
	if build.Target != "" {
		file.Target = findStage(stages, build.Target)
	}
	if file.Target < 0 {
		return nil, &jobs.FieldError{Field: "target", Problem: fmt.Sprintf("the Dockerfile has no stage %.100q", build.Target)}
	}
	file.markNeeded(Source{Stage: file.Target})
	return file, nil
}

const platform = "linux/" + runtime.GOARCH

func platformArgs() Variables {
	args := Variables{}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(args, Variables{side + "PLATFORM": platform, side + "OS": "linux", side + "ARCH": runtime.GOARCH, side + "VARIANT": ""})
	}
	return args
}

// Line returns the number of a command's first line.
func Line(command instructions.Command) int { return command.Location()[0].Start.Line }

func findStage(stages []instructions.Stage, name string) int {
	for i, stage := range slices.Backward(stages) {
		if stage.Name != "" && strings.EqualFold(stage.Name, name) {
			return i
		}
	}
	return -1
}

func (f *File) addStage(stages []instructions.Stage, index int) error {
	parsed := stages[index]
	stage := Stage{Line: parsed.Location[0].Start.Line, Commands: parsed.Commands, Sources: map[string]Source{}}
	base, baseErr := f.Expand(parsed.BaseName, f.Args)
	wanted, platformErr := f.Expand(parsed.Platform, f.Args)
	switch err := errors.Join(baseErr, platformErr); {
	case err != nil:
		return fmt.Errorf("line %d: %w", stage.Line, err)
	case base == "":
		return fmt.Errorf("line %d: FROM names no image; declare its argument before the first FROM, and give it a value", stage.Line)
	case wanted != "" && wanted != platform && wanted != strings.Replace(platform, "amd64", "x86_64", 1):
		return fmt.Errorf("line %d: FROM --platform=%s is not supported, since this fleet runs %s", stage.Line, wanted, platform)
	}
	stage.Base = Source{Stage: findStage(stages[:index], base), Image: base}
	for _, command := range parsed.Commands {
		copying, ok := command.(*instructions.CopyCommand)
		if !ok || copying.From == "" {
			continue
		}
		source := Source{Stage: findStage(stages, copying.From), Image: copying.From}
		if number, err := strconv.ParseUint(copying.From, 10, 16); err == nil {
			source.Stage = int(number)
		}
		if source.Stage >= index {
			return fmt.Errorf("line %d: COPY --from=%s names no earlier stage", Line(command), copying.From)
		}
		stage.Sources[copying.From] = source
	}
	f.Stages = append(f.Stages, stage)
	return nil
}

func (s Stage) sources() []Source { return slices.AppendSeq([]Source{s.Base}, maps.Values(s.Sources)) }

func (f *File) markNeeded(source Source) {
	if source.Stage < 0 || f.Stages[source.Stage].Needed {
		return
	}
	f.Stages[source.Stage].Needed = true
	for _, earlier := range f.Stages[source.Stage].sources() {
		f.markNeeded(earlier)
	}
}

// Images returns, sorted, the images that the needed stages start from or copy from.
func (f *File) Images() (images []string) {
	for _, stage := range f.Stages {
		for _, source := range stage.sources() {
			if stage.Needed && source.Stage < 0 && source.Image != Scratch {
				images = append(images, source.Image)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(images)))
}

// Runs says whether a needed stage has a RUN.
func (f *File) Runs() bool {
	isRun := func(command instructions.Command) bool {
		_, ok := command.(*instructions.RunCommand)
		return ok
	}
	return slices.ContainsFunc(f.Stages, func(stage Stage) bool { return stage.Needed && slices.ContainsFunc(stage.Commands, isRun) })
}

func (f *File) lexer() *shell.Lex { return shell.NewLex(f.escape) }
