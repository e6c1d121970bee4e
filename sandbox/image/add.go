package image

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// Add converts source and gives it the name, in place of any image that had it.
// Nothing in the source is executed.
func (s *Store) Add(ctx context.Context, name string, source Source) (Info, error) {
	if err := checkEnv(source.Env); err != nil {
		return Info{}, err
	}
	st, err := s.begin(ctx, name)
	if err != nil {
		return Info{}, err
	}
	defer st.end()

	info, err := st.loader(ctx).load(ctx, source)
	if err != nil {
		return Info{}, s.blameFullDisk(ctx, name, fmt.Errorf("read %s: %w", source.Ref, err))
	}
	if entries, _ := os.ReadDir(st.tree()); len(entries) == 0 {
		return Info{}, invalid("%s has no files", source.Ref)
	}
	st.warnOfHiddenFiles()
	info.Env = mergeEnv(info.Env, source.Env)
	if info, err = st.commit(ctx, info); err != nil {
		return Info{}, s.blameFullDisk(ctx, name, fmt.Errorf("convert %s: %w", source.Ref, err))
	}
	return info, nil
}

// loader returns one that fills the tree.
func (st *stage) loader(ctx context.Context) *loader {
	put := func(whiteouts bool, walk func(layer.Visitor) error) error {
		return extract(ctx, st.tree(), whiteouts, walk)
	}
	return &loader{log: st.store.log.With("image", st.name), scratch: st.dir, store: st.store.dir, put: put}
}

func (st *stage) warnOfHiddenFiles() {
	root, err := os.OpenRoot(st.tree())
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range []string{wire.WorkDir, wire.HomeDir} {
		if entries, _ := fs.ReadDir(root.FS(), dir[1:]); len(entries) > 0 {
			st.store.log.Warn("the image's files here are dropped, as every job gets this directory empty", "image", st.name, "dir", dir)
		}
	}
}
