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

// A language's session keeps an interpreter, and so its variables, from step to step.

const (
	sessionCodeFile = "step"
	maxSessionCode  = wire.SupportBytes / 2
	// settlePatience is how long an interpreter has to come back from a step that was killed.
	settlePatience = 15 * time.Second
)

// usesSession says whether job is plain code, in a held sandbox, in a language that has a session.
func (a *attempt) usesSession(job *jobs.Job, language *jobs.Language) bool {
	return a.holder != nil && len(language.Session) > 0 && job.Code != nil && job.Tests == nil && job.Cases == nil
}

// enterSession hands the code to the stage's program, which is the session's, without touching the working directory.
func (s *stage) enterSession(code string) error {
	if len(code) > maxSessionCode {
		return endWith(jobs.StatusSetupError, "A step's code may have %d MB; put the rest in files.", maxSessionCode>>20)
	}
	s.session = s.argv
	s.argv = slices.Concat(s.session, []string{path.Join(wire.SupportDir, sessionCodeFile)})
	s.support = append(s.support, sandbox.File{Path: sessionCodeFile, Mode: 0o644, Data: []byte(code)})
	return nil
}

// noteVariables has the step's message say so if variables were lost, or outlasted a kill.
func (s *stage) noteVariables(ctx context.Context, ran sandbox.Result) {
	said := func(result sandbox.Result, word string) bool { return bytes.Contains(result.Reply, []byte(word)) }
	sessions, language := s.holder.sessions, s.job.Language
	if sessions[language] && said(ran, "new") {
		s.remark = "The interpreter had ended, so the variables of earlier steps were lost before this one."
	}
	lost, killed := said(ran, "lost"), ran.Limit != ""
	if killed && s.box.Alive() {
		// An empty step waits until the interpreter has dropped the last one, or has been replaced.
		// It also kills the processes that the last one started.
		after, err := s.box.Run(ctx, sandbox.Command{
			Argv: slices.Concat(s.session, []string{"/dev/null"}), Env: s.env.list(), Dir: s.dir,
			Wall: settlePatience, CPU: settlePatience, OutputBytes: wire.ChunkBytes, KeepOthers: true,
		})
		lost = lost || err != nil || !after.Succeeded() || said(after, "new")
	}
	switch sessions[language] = !lost && ran.StartError == ""; {
	case !s.box.Alive():
	case lost:
		s.remark = "The interpreter ended with it, so its variables are lost; files are kept."
	case killed && s.remark == "":
		s.remark = "It was interrupted, and its variables are kept."
	}
}
