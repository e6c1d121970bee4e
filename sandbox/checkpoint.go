package sandbox

import (
	"context"
	"errors"
	"fmt"

	"example.com/kiln/sandbox/wire"
)

// Checkpointer is an Instance that can be saved with its processes, for Spec.Checkpoint.
type Checkpointer interface {
	// Checkpoint writes the instance's state to dir, an empty directory on disk. The instance goes on afterwards.
	Checkpoint(ctx context.Context, dir string) error
}

// ErrIncompatibleCheckpoint says that a checkpoint was written by another build of the backend or the agent.
var ErrIncompatibleCheckpoint = errors.New("the checkpoint is of another version of kiln or of its sandbox")

// CanCheckpoint says whether the backend can save the sandbox's processes.
func (s *Sandbox) CanCheckpoint() bool {
	_, ok := s.instance.(Checkpointer)
	return ok
}

// Checkpoint saves the files and processes of a LongLived sandbox in dir, an empty directory on disk. The sandbox
// goes on, and so do its live calls, which wait meanwhile. If it fails, Alive says whether the sandbox survived.
func (s *Sandbox) Checkpoint(ctx context.Context, dir string) error {
	saver, ok := s.instance.(Checkpointer)
	if !ok {
		return errors.ErrUnsupported
	}
	// A save that is broken off may leave the sandbox stopped, so that its agent would never answer.
	defer context.AfterFunc(ctx, s.abandon)()
	if s.live != nil {
		// The guard could kill nothing while the agent is stopped, and would end the whole sandbox.
		s.live.guard.mu.Lock()
		defer s.live.guard.mu.Unlock()
		s.live.tunnel.Suspend()
		defer s.live.tunnel.Resume()
	}
	lower := s.RaisePriority()
	defer lower()
	if err := s.probe(ctx, wire.KindSuspend); err != nil {
		return err
	}
	saveErr := saver.Checkpoint(ctx, dir)
	if saveErr != nil {
		saveErr = fmt.Errorf("checkpoint: %w", saveErr)
	}
	return errors.Join(saveErr, s.probe(context.WithoutCancel(ctx), wire.KindResume))
}
