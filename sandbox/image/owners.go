package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// A stored root gives every file to the job's user, and has no set-id bits. So that a sandbox with root
// can have the image as it really is, the root lists in ownersFile each file that is not root's with the
// mode that it has there. The first such sandbox gets a second root made from the two.

// ownersFile lies where the agent's directory covers it. An image that lacks it belongs to root throughout.
var ownersFile = wire.AgentDir[1:] + "/owners.jsonl"

// ownership is one line of ownersFile.
type ownership struct {
	// Path is bytes, since a name need not be UTF-8.
	Path []byte      `json:"path"`
	UID  uint32      `json:"uid"`
	GID  uint32      `json:"gid"`
	Mode fs.FileMode `json:"mode"`
}

// keepsOwners says whether this process can give files to other users. If not, an image's owners are lost.
func keepsOwners() bool { return os.Geteuid() == 0 }

// modeForJob is a file's mode in a stored root. The job's user must be able to read all that root could.
func modeForJob(mode fs.FileMode) fs.FileMode {
	mode &^= fs.ModeSetuid | fs.ModeSetgid
	if mode.IsDir() {
		return mode | 0o700
	}
	return mode | 0o400
}

// ownershipOf returns a file's line of ownersFile, and whether it needs one.
func ownershipOf(name string, info fs.FileInfo) (ownership, bool) {
	line := ownership{Path: []byte(name), Mode: info.Mode()}
	if keepsOwners() {
		stat := info.Sys().(*syscall.Stat_t)
		line.UID, line.GID = stat.Uid, stat.Gid
	}
	return line, line.UID != 0 || line.GID != 0 || line.Mode != modeForJob(line.Mode)
}

func writeOwners(tree string, lines []ownership) error {
	if len(lines) == 0 {
		return nil
	}
	var text bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&text).Encode(line); err != nil {
			return err
		}
	}
	name := filepath.Join(tree, ownersFile)
	if err := os.WriteFile(name, text.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Chtimes(name, fixedTime, fixedTime)
}

// unpack fills tree from a stored root, with the image's real owners and modes.
func unpack(ctx context.Context, rootFS, tree string) error {
	err := extract(ctx, tree, false, func(visit layer.Visitor) error {
		return layer.WalkTree(rootFS, "", func(header *tar.Header, data io.Reader) error {
			header.Uid, header.Gid = 0, 0
			return visit(header, data)
		})
	})
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	list, err := root.Open(ownersFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer list.Close()
	for lines := json.NewDecoder(list); lines.More(); {
		var line ownership
		if err := lines.Decode(&line); err != nil {
			return fmt.Errorf("read the image's owners: %w", err)
		}
		if err := setOwnership(root, line); err != nil {
			return err
		}
	}
	return root.Remove(ownersFile)
}

// setOwnership changes the owner first, since that clears the set-id bits.
func setOwnership(root *os.Root, line ownership) error {
	if keepsOwners() {
		if err := root.Lchown(string(line.Path), int(line.UID), int(line.GID)); err != nil {
			return err
		}
	} else {
		line.Mode |= modeForJob(line.Mode) // This process must still be able to read the file.
	}
	if line.Mode.Type() == fs.ModeSymlink {
		return nil
	}
	return root.Chmod(string(line.Path), line.Mode)
}

// WithOwners returns an image that Get returned, with its real owners, modes and set-id bits, for a sandbox with
// root. The first call for an image writes a second root of the same size, which is kept as long as the first.
func (s *Store) WithOwners(ctx context.Context, image sandbox.Image) (sandbox.Image, error) {
	stored := image.RootFS
	image.RootFS = ownedPath(stored)
	if _, err := os.Stat(image.RootFS); err == nil {
		return image, nil
	}
	if !keepsOwners() {
		return sandbox.Image{}, fmt.Errorf("image %s has to be prepared for root, which needs root", image.Name)
	}
	st, err := s.begin(ctx, image.Name)
	if err != nil {
		return sandbox.Image{}, err
	}
	defer st.end()
	if _, err := os.Stat(image.RootFS); err == nil {
		return image, nil // Another process had the lock first.
	}
	s.log.Info("preparing the image for root", "image", image.Name)
	if err := st.writeOwned(ctx, stored, image.RootFS); err != nil {
		return sandbox.Image{}, s.blameFullDisk(ctx, image.Name, fmt.Errorf("prepare image %s for root: %w", image.Name, err))
	}
	return image, nil
}

const ownedSuffix = ".owned"

func ownedPath(rootFS string) string { return rootFS + ownedSuffix }

func (st *stage) writeOwned(ctx context.Context, stored, target string) error {
	if err := unpack(ctx, stored, st.tree()); err != nil {
		return err
	}
	newest, err := setFixedTimes(st.tree())
	if err != nil {
		return err
	}
	out := filepath.Join(st.dir, "root.erofs")
	if err := writeEROFS(ctx, st.tree(), out, newest); err != nil {
		return err
	}
	file, err := os.Open(out)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(out, target)
}
