package layer

import (
	"errors"
	"io"
	"slices"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/erofs"
	"example.com/kiln/sandbox/wire"
)

// Stack is the tree of files that some layers make together. It reads directories only as they are asked for.
type Stack struct {
	// Root is the root directory.
	Root *File

	// layers has the shared layers, lowest first, and tree names the tree of theirs that is used.
	layers []shared
	tree   string
	opened []io.Closer
}

// Open returns the files of an image whose shared layers are at paths, lowest first.
// With root, they have their real owners and modes.
func Open(paths []string, root bool) (_ *Stack, err error) {
	s := &Stack{tree: wire.TreeFor(root), Root: &File{Attr: plainDir}}
	for _, path := range paths {
		layer, err := openShared(path)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.layers, s.opened = append(s.layers, layer), append(s.opened, layer)
		s.Root.sources = slices.Insert(s.Root.sources, 0, source{files: layer.trees[s.tree], marks: layer.trees[marksTree]})
	}
	if !root {
		s.Root.Attr = attrForJob(plainDir)
	}
	return s, nil
}

// OpenSpec returns the files that a sandbox of that spec starts with, before anything is mounted in it.
func OpenSpec(spec sandbox.Spec) (*Stack, error) {
	s, err := Open(spec.Image.Layers, spec.Root)
	if err != nil {
		return nil, err
	}
	s.Root = s.overlayOf(s.layers)
	for _, path := range slices.Concat([]string{spec.Image.RootFS}, spec.Layers) {
		reader, err := erofs.Open(path)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.opened = append(s.opened, reader)
		s.Root.Attr, s.Root.sources = reader.Root.Attr, slices.Insert(s.Root.sources, 0, source{files: reader.Root})
	}
	return s, nil
}

// overlayOf returns what an overlay of some of the layers shows, which knows nothing of their marks.
func (s *Stack) overlayOf(layers []shared) *File {
	root := &File{Attr: plainDir}
	for _, layer := range slices.Backward(layers) {
		root.sources = append(root.sources, source{files: layer.trees[s.tree]})
	}
	return root
}

// Close closes the layers' files.
func (s *Stack) Close() (err error) {
	for _, file := range s.opened {
		err = errors.Join(err, file.Close())
	}
	return err
}
