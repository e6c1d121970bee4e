package build

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// copying is a COPY or an ADD, with its variables expanded.
type copying struct {
	instructions.SourcesAndDest
	from, chown, chmod string
	// add is nil for a COPY.
	add *instructions.AddCommand
}

func (s *stage) copy(ctx context.Context, c copying) error {
	sources, closeSources, err := s.findSources(ctx, c)
	defer closeSources()
	if err != nil {
		return err
	}
	intoDir := strings.HasSuffix(c.DestPath, "/") || path.Base(c.DestPath) == "."
	return s.write(ctx, c.chown, c.chmod, func(d *destination) error {
		target, existing, err := d.root.Resolve(s.absolute(c.DestPath))
		if err != nil {
			return err
		}
		intoDir := intoDir || existing != nil && existing.IsDir()
		for _, source := range sources {
			name := target
			switch {
			case source.isArchive:
				// --chmod does not apply to what is unpacked.
				unpacked := *d
				unpacked.mode = nil
				intoDir, err = true, unpacked.putTree(target, source.walk)
			case source.walk != nil:
				intoDir, err = true, d.putTree(target, source.walk)
			case !intoDir && len(sources) > 1:
				err = failed("with several files, the destination must be a directory; end it with /")
			case intoDir:
				name = path.Join(target, source.name)
				fallthrough
			default:
				err = source.file(func(header *tar.Header, data io.Reader) error { return d.put(name, header, data) })
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// makeWorkdir makes the working directory, for the stage's user, unless it is there.
func (s *stage) makeWorkdir(ctx context.Context) error {
	files, err := layer.Open(s.layers.Paths(), true)
	if err != nil {
		return err
	}
	defer files.Close()
	dir, existing, err := files.Root.Resolve(s.config.Workdir)
	if err != nil || existing != nil && existing.IsDir() {
		return err
	}
	return s.write(ctx, s.config.User, "", func(d *destination) error { return d.makeDirs(dir) })
}

// write adds a layer with what place puts. As under Docker, the cache goes by names, owners, modes and bytes, and not by times.
// So place is called twice: first to hash those, and then, if the layer is not cached, to write them.
func (s *stage) write(ctx context.Context, chown, chmod string, place func(*destination) error) error {
	files, err := layer.Open(s.layers.Paths(), true)
	if err != nil {
		return err
	}
	defer files.Close()
	var owner *wire.IDs
	if chown != "" {
		owner, err = findOwner(files.Root, chown)
	}
	if err != nil {
		return err
	}
	var mode *int64
	if chmod != "" {
		bits, err := strconv.ParseUint(chmod, 8, 12)
		if err != nil {
			return failed("--chmod=%.20s is not supported; give the mode in octal", chmod)
		}
		mode = new(int64(bits))
	}
	placeWith := func(visit layer.Visitor) error {
		return place(&destination{root: files.Root, owner: owner, mode: mode, visit: visit, dirs: map[string]bool{}})
	}

	sum, budget := sha256.New(), s.Layers.NewBudget()
	err = placeWith(func(h *tar.Header, data io.Reader) error {
		if err := cmp.Or(context.Cause(ctx), budget.Spend(1, h.Size)); err != nil {
			return err
		}
		fmt.Fprintf(sum, "%q %c %o %d %d %q %d\n", h.Name, h.Typeflag, h.Mode, h.Uid, h.Gid, h.Linkname, h.Size)
		_, err := io.Copy(sum, data)
		return err
	})
	if err != nil {
		return err
	}
	return s.addLayer(ctx, sum.Sum(nil), func(builder *layer.Builder) error { return placeWith(builder.Add) })
}
