package layer

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/image/erofs"
	"example.com/kiln/sandbox/wire"
)

// Format changes whenever the same source would give another shared layer. Every later release must read all formats.
const Format = 1

// marksTree has a directory for each of the layer's that has a mark in or beneath it. A mark is an empty file:
// a whiteout under the name that it deletes, or one of these two, whose names no whiteout can have.
const (
	marksTree   = "marks"
	opaqueMark  = whiteoutPrefix + whiteoutPrefix + ".opq"
	impliedMark = whiteoutPrefix + whiteoutPrefix + ".implied"
)

// Finish completes a shared layer.
func (b *Builder) Finish() error {
	root := newDir(plainDir)
	if marks := b.takeMarks(b.root, &erofs.Node{Attr: erofs.Attr{Mode: unix.S_IFREG, ModTime: fixedTime}}); marks != nil {
		root.Children[marksTree] = marks
	}
	root.Children[wire.RealTree] = b.root
	root.Children[wire.JobTree] = copyForJob(b.root, map[*erofs.Node]*erofs.Node{})
	return b.writer.Finish(root)
}

// takeMarks moves the whiteouts out of a tree, and returns its marks, or nil.
func (b *Builder) takeMarks(dir, mark *erofs.Node) *erofs.Node {
	marks := newDir(plainDir)
	for name, child := range dir.Children {
		if isWhiteout(child.Attr) {
			delete(dir.Children, name)
			marks.Children[name] = mark
		} else if child.IsDir() {
			if inner := b.takeMarks(child, mark); inner != nil {
				marks.Children[name] = inner
			}
		}
	}
	if b.opaque[dir] {
		marks.Children[opaqueMark] = mark
	}
	if b.implied[dir] {
		marks.Children[impliedMark] = mark
	}
	if len(marks.Children) == 0 {
		return nil
	}
	return marks
}

// copyForJob returns a tree as the job's user gets it. copies keeps hard links together.
func copyForJob(n *erofs.Node, copies map[*erofs.Node]*erofs.Node) *erofs.Node {
	if copies[n] != nil {
		return copies[n]
	}
	own := &erofs.Node{Attr: attrForJob(n.Attr), Extent: n.Extent, Target: n.Target}
	copies[n] = own
	if n.IsDir() {
		own.Children = make(map[string]*erofs.Node, len(n.Children))
		for name, child := range n.Children {
			own.Children[name] = copyForJob(child, copies)
		}
	}
	return own
}

// attrForJob gives a file to the job's user, who can then read all that root could. It drops set-id bits.
func attrForJob(attr erofs.Attr) erofs.Attr {
	attr.UID, attr.GID = wire.JobUID, wire.JobGID
	attr.Mode = attr.Mode&^(unix.S_ISUID|unix.S_ISGID) | 0o400
	if attr.IsDir() {
		attr.Mode |= 0o700
	}
	return attr
}

// shared is an open shared layer.
type shared struct {
	*erofs.Reader
	path  string
	size  int64
	trees map[string]erofs.File
}

func openShared(path string) (shared, error) {
	info, err := os.Stat(path)
	if err != nil {
		return shared{}, err
	}
	reader, err := erofs.Open(path)
	if err != nil {
		return shared{}, err
	}
	trees, err := reader.Root.ReadDir()
	if err == nil && (!trees[wire.RealTree].IsDir() || !trees[wire.JobTree].IsDir()) {
		err = fmt.Errorf("%s is not a shared layer", path)
	}
	if err != nil {
		return shared{}, errors.Join(err, reader.Close())
	}
	return shared{Reader: reader, path: path, size: info.Size(), trees: trees}, nil
}
