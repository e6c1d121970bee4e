package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// A session is paused by saving its sandbox on disk and destroying it. It resumes in a new sandbox that starts from those files.

// CanPause says whether an open session can be paused, and can report its memory.
func (s *Session) CanPause() bool {
	box := s.held.base.box
	_, err := box.MemoryInUse()
	return s.attempt.config.PauseDir != "" && box.CanCheckpoint() && err == nil
}

// MemoryInUse returns how much of the host's memory an open session's sandbox takes now. Any goroutine may call it.
func (s *Session) MemoryInUse() int64 {
	bytes, _ := s.held.current.Load().MemoryInUse() // It fails only for a sandbox that is ending, or cannot be paused.
	return bytes
}

// Pause saves an open session's sandbox on disk, and frees its memory. Its network connections are cut.
// Call Resume before the next step. After an error the session is not paused, and Err says whether it has survived.
func (s *Session) Pause(ctx context.Context) error {
	h, began := s.held, time.Now()
	// The files hold the sandbox's memory, with its secrets. Only the owner may enter a directory that MkdirTemp makes.
	dir, err := os.MkdirTemp(s.attempt.config.PauseDir, "")
	if err != nil {
		return err
	}
	memory := s.MemoryInUse()
	// Saving is the sandbox's own work, and memory must come free even while other jobs keep every core busy.
	h.setBackground(false)
	if err := h.base.box.Checkpoint(ctx, dir); err != nil {
		h.setBackground(true)
		return errors.Join(err, os.RemoveAll(dir))
	}
	h.checkpoint = dir
	if err := h.base.box.Destroy(); err != nil {
		s.attempt.config.Log.Error("destroy a paused sandbox", "error", err)
	}
	h.auditBackground()
	s.attempt.audit(jobs.AuditPaused, map[string]any{"memory_bytes": memory, "disk_bytes": sizeOfFiles(dir), "wall_ms": time.Since(began).Milliseconds()})
	return nil
}

// Resume brings a paused session back, with its files and processes. If it fails, the session can only be closed.
func (s *Session) Resume(ctx context.Context) error {
	h, began := s.held, time.Now()
	spec := h.base.box.Spec()
	spec.Checkpoint = h.checkpoint
	box, err := sandbox.Start(ctx, s.attempt.config.Backend, spec)
	if err != nil {
		return fmt.Errorf("resume: %w", err)
	}
	h.base.discard()
	h.base.box = box
	h.removeCheckpoint()
	if err := h.openLive(ctx); err != nil {
		return fmt.Errorf("resume: %w", err)
	}
	h.setBackground(true)
	s.attempt.audit(jobs.AuditResumed, map[string]any{"wall_ms": time.Since(began).Milliseconds()})
	return nil
}

func (h *heldSandbox) removeCheckpoint() {
	if h.checkpoint == "" {
		return
	}
	if err := os.RemoveAll(h.checkpoint); err != nil {
		h.base.config.Log.Error("remove the files of a paused sandbox", "error", err)
	}
	h.checkpoint = ""
}

// setBackground gives the sandbox only the CPU time that other jobs leave, or undoes that. A sandbox whose
// priority cannot be changed is destroyed: it would either disturb timed jobs, or starve in its own steps.
func (h *heldSandbox) setBackground(background bool) {
	if err := h.base.box.SetBackground(background); err != nil {
		h.base.config.Log.Error("change a sandbox's priority", "error", errors.Join(err, h.base.box.Destroy()))
	}
}

func sizeOfFiles(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // What cannot be read counts as empty.
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			bytes += info.Size()
		}
		return err
	})
	return bytes
}
