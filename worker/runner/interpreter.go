package runner

import (
	"bytes"
	"context"
	"path"
	"slices"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// A language whose definition has a "session" command keeps one interpreter running in a held sandbox,
// so that variables last from step to step. The command passes a file of code to that interpreter.
// It replies "new" if it had to start the interpreter first, and "lost" if the interpreter ended.

const (
	interpreterCodeFile     = "step"
	maxInterpreterCodeBytes = wire.SupportBytes / 2
	// cleanUpTimeout bounds a command that kiln itself runs after a step.
	cleanUpTimeout = 15 * time.Second
)

// usesInterpreter says whether a step's code runs in its language's persistent interpreter.
// That runs as the sandbox's own user, so the code of another user gets a process of its own.
func (h *heldSandbox) usesInterpreter(job *jobs.Job, language *jobs.Language) bool {
	return len(language.Session) > 0 && job.Tests == nil && job.Cases == nil && sandboxUser(job) == sandboxUser(h.base.job)
}

// sendToInterpreter makes the stage pass code to the interpreter. The code
// goes among the support files, which leaves the working directory untouched.
func (s *stage) sendToInterpreter(code string) error {
	if len(code) > maxInterpreterCodeBytes {
		return endWith(jobs.StatusSetupError, "A step's code may have %d MB; put the rest in files.", maxInterpreterCodeBytes>>20)
	}
	s.interpreter = s.argv
	s.argv = slices.Concat(s.interpreter, []string{path.Join(wire.SupportDir, interpreterCodeFile)})
	s.support = append(s.support, sandbox.File{Path: interpreterCodeFile, Mode: 0o644, Data: []byte(code)})
	return nil
}

// noteVariables adds a note to the step's message if the interpreter's variables were lost, or survived a kill.
func (h *heldSandbox) noteVariables(ctx context.Context, s *stage, ran sandbox.Result) {
	language := s.job.Language
	if h.interpreters[language] && replied(ran, "new") {
		s.note = "The interpreter had ended, so the variables of earlier steps were lost before this one."
	}
	lost, killed := replied(ran, "lost"), ran.Limit != ""
	if killed && s.box.Alive() {
		// An empty step returns once the interpreter has dropped the killed one, or has been replaced.
		// It also kills the processes that the killed step started.
		after, err := s.box.Run(ctx, cleanUpCommand(slices.Concat(s.interpreter, []string{"/dev/null"}), s.env, s.dir))
		lost = lost || err != nil || !after.Succeeded() || replied(after, "new")
	}
	h.interpreters[language] = !lost && ran.StartError == ""
	switch {
	case !s.box.Alive():
	case lost:
		s.note = "The interpreter ended with it, so its variables are lost; files are kept."
	case killed && s.note == "":
		s.note = "It was interrupted, and its variables are kept."
	}
}

func replied(result sandbox.Result, word string) bool {
	return bytes.Contains(slices.Concat([]byte("\n"), result.Reply), []byte("\n"+word+"\n"))
}

func cleanUpCommand(argv []string, env environment, dir string) sandbox.Command {
	return sandbox.Command{
		Argv: argv, Env: env.list(), Dir: dir,
		Wall: cleanUpTimeout, CPU: cleanUpTimeout, OutputBytes: wire.ChunkBytes, KeepOthers: true,
	}
}
