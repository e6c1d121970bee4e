package layer

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/image/erofs"
)

// smallLayerBytes is the size up to which a layer is copied into the top layer of each image, because mounting it would
// cost every sandbox more than the copy does once.
const smallLayerBytes = 256 << 10

// mounted picks the largest layers, at most limit of them, and keeps their order. Of a layer that
// the image has twice it takes the upper, since an overlay refuses the same directory twice.
func (s *Stack) mounted(limit int) []shared {
	var places []int
	for i, layer := range s.layers {
		repeated := slices.ContainsFunc(s.layers[i+1:], func(above shared) bool { return above.path == layer.path })
		if layer.size > smallLayerBytes && !repeated {
			places = append(places, i)
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(s.layers[b].size, s.layers[a].size) })
	var picked []shared
	for _, i := range slices.Sorted(slices.Values(places[:min(len(places), limit)])) {
		picked = append(picked, s.layers[i])
	}
	return picked
}

// Mounted returns the paths of the layers that lie beneath the top layer for that limit, lowest first.
func (s *Stack) Mounted(limit int) (paths []string) {
	for _, layer := range s.mounted(limit) {
		paths = append(paths, layer.path)
	}
	return paths
}

// WriteTop writes the layer that, over those which Mounted returns, shows exactly the stack's files.
func (s *Stack) WriteTop(file *os.File, limit int) error {
	w := topWriter{Writer: erofs.NewWriter(file), copies: map[erofs.ID]*erofs.Node{}}
	root, err := w.diff(s.Root, s.overlayOf(s.mounted(limit)))
	if err != nil {
		return err
	}
	return w.Finish(cmp.Or(root, newDir(s.Root.Attr)))
}

type topWriter struct {
	*erofs.Writer
	// copies keeps hard links together.
	copies map[erofs.ID]*erofs.Node
}

// diff returns what must lie over have to show want, or nil if nothing must. have may be nil.
func (w topWriter) diff(want, have *File) (*erofs.Node, error) {
	// Without marks, the same sources give the same files all the way down.
	if have != nil && !want.edited && slices.Equal(want.sources, have.sources) {
		return nil, nil
	}
	if !want.IsDir() {
		return w.copy(want)
	}
	wanted, err := want.peekDir()
	if err != nil {
		return nil, err
	}
	var had map[string]*File
	if have != nil {
		had, err = have.peekDir()
	}
	if err != nil {
		return nil, err
	}
	dir := newDir(want.Attr)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		child, err := w.diff(wanted[name], had[name])
		if err != nil {
			return nil, err
		}
		if child != nil {
			dir.Children[name] = child
		}
	}
	for name := range had {
		if wanted[name] == nil {
			dir.Children[name] = newWhiteout()
		}
	}
	// A sandbox starts on the top layer alone, so that needs the mount points whatever lies beneath.
	if len(dir.Children) == 0 && !want.edited && have != nil && have.Equal(want.Attr) {
		return nil, nil
	}
	return dir, nil
}

func (w topWriter) copy(file *File) (_ *erofs.Node, err error) {
	if copied := w.copies[file.id]; copied != nil && file.id != (erofs.ID{}) {
		return copied, nil
	}
	n := &erofs.Node{Attr: file.Attr}
	w.copies[file.id] = n
	switch file.Type() {
	case unix.S_IFREG:
		n.Extent, err = w.WriteData(file.Data())
	case unix.S_IFLNK:
		n.Target, err = file.Readlink()
	}
	return n, err
}
