package firecracker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"example.com/kiln/sandbox"
)

// templateFor strips spec to what a snapshot fixes, so that one serves many
// specs. The digest takes in Firecracker and the kernel, so that replacing
// either leaves the old snapshots unused. The host and the agent cannot change:
// snapshots end with the process that made them.
func (b *Backend) templateFor(spec sandbox.Spec) (sandbox.Spec, error) {
	firecracker, firecrackerErr := versionOf(b.config.Firecracker)
	kernel, kernelErr := versionOf(b.config.Kernel)
	template := sandbox.Spec{Image: spec.Image, Layers: spec.Layers, MemoryBytes: spec.MemoryBytes, DiskBytes: spec.DiskBytes, CPUs: math.Ceil(spec.CPUs)}
	template.Image.Digest += fmt.Sprint(firecracker, kernel)
	return template, errors.Join(firecrackerErr, kernelErr)
}

// makeSnapshot saves in dir a VM whose agent is ready and has heard nothing: no seed, no limits, no job.
func (b *Backend) makeSnapshot(ctx context.Context, template sandbox.Spec, dir string) error {
	m, err := b.boot(ctx, launch{spec: template, template: true})
	if err != nil {
		return err
	}
	ctx, cancel := b.withStartTimeout(ctx)
	defer cancel()
	api := newAPI(m.dialAPI)
	defer api.close()
	// A clone finds the connection reset, and its agent awaits another.
	if err := errors.Join(api.save(ctx), m.kill()); err != nil {
		return m.fail(err)
	}
	for _, name := range []string{stateFile, memoryFile} {
		// The template's user id will be another VM's, which must not be able to change them.
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.Rename(filepath.Join(m.root, name), path), os.Chown(path, 0, 0), os.Chmod(path, sharedMode))
	}
	return errors.Join(err, m.Destroy())
}

// clone restores spec's snapshot. It returns nil if the VM must boot instead.
func (b *Backend) clone(ctx context.Context, spec sandbox.Spec) (*machine, error) {
	template, err := b.templateFor(spec)
	if err != nil {
		return nil, err
	}
	snapshot := b.snapshots.Acquire(ctx, template)
	if snapshot == nil {
		return nil, nil
	}
	defer snapshot.Release() // The jail has links of its own.

	files := map[string]string{stateFile: filepath.Join(snapshot.Source.Dir, stateFile), memoryFile: filepath.Join(snapshot.Source.Dir, memoryFile)}
	m, err := b.bringUp(ctx, launch{spec: spec, files: files}, func(ctx context.Context, api api) error { return api.restore(ctx) })
	if err != nil && ctx.Err() == nil {
		b.config.Log.Warn("restore failed, starting cold", "image", spec.Image.Name, "error", err)
		snapshot.Discard()
		return nil, nil
	}
	return m, err
}
