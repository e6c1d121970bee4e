package envd

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/api/live"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
)

func (h *Handler) addFilesystemRoutes() {
	const service = "/filesystem.Filesystem/"
	unary(h, service+"Stat", call.stat)
	unary(h, service+"ListDir", call.listDir)
	unary(h, service+"MakeDir", call.makeDir)
	unary(h, service+"Move", call.move)
	unary(h, service+"Remove", call.remove)
}

// metadataPrefix begins the extended attributes that hold a file's metadata.
const metadataPrefix = "user.e2b."

// files acts as root, as envd does. The user only has the home, and owns what is made.
func (c call) files() live.Files {
	return c.Files(c.user).With(livecall.FileOptions{AsRoot: c.User != "", AttributePrefix: metadataPrefix})
}

// resolve starts a relative path at the user's home. An empty one is the working directory.
func (c call) resolve(name string) string {
	switch {
	case name == "" && !c.InHome:
		return c.Workdir
	case path.IsAbs(name) || name == "~" || strings.HasPrefix(name, "~/"):
		return name
	}
	return strings.TrimSuffix("~/"+name, "/")
}

type entry struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Type is that of the file where a symbolic link ends.
	Type          string            `json:"type,omitzero"`
	Size          int64             `json:"size,string"`
	Mode          uint32            `json:"mode"`
	Permissions   string            `json:"permissions"`
	Owner         string            `json:"owner"`
	Group         string            `json:"group"`
	ModifiedTime  time.Time         `json:"modifiedTime"`
	IsSymlink     bool              `json:"isSymlink,omitzero"`
	SymlinkTarget string            `json:"symlinkTarget,omitzero"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

var (
	typeNames = map[jobs.FileType]string{
		jobs.FileTypeFile: "FILE_TYPE_FILE", jobs.FileTypeDirectory: "FILE_TYPE_DIRECTORY", jobs.FileTypeSymlink: "FILE_TYPE_SYMLINK",
	}
	typeModes = map[jobs.FileType]fs.FileMode{jobs.FileTypeDirectory: fs.ModeDir, jobs.FileTypeSymlink: fs.ModeSymlink}
)

func typeOf(file livecall.File) jobs.FileType { return cmp.Or(file.ResolvedType, file.Type) }

func entryOf(file livecall.File) entry {
	mode := fs.FileMode(file.Mode).Perm()
	return entry{
		Name: file.Name, Path: path.Join(file.Dir, file.Name), Type: typeNames[typeOf(file)], Size: file.Size,
		Mode: uint32(mode), Permissions: (typeModes[file.Type] | mode).String(), Owner: file.Owner, Group: file.Group, ModifiedTime: file.ModifiedAt,
		IsSymlink: file.Type == jobs.FileTypeSymlink, SymlinkTarget: cmp.Or(file.Resolved, file.Target), Metadata: file.Attributes,
	}
}

type pathRequest struct {
	Path string `json:"path"`
}

type entryResponse struct {
	Entry entry `json:"entry"`
}

func respond(file livecall.File, err error) (entryResponse, error) {
	return entryResponse{entryOf(file)}, err
}

// resolveClean is resolve for a call that describes its file. Cleaning gives the path a last part to be named by.
func (c call) resolveClean(name string) string {
	name = c.resolve(name)
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return strings.TrimSuffix("~/"+path.Clean(rest), "/.")
	}
	return path.Clean(name)
}

func (c call) stat(ctx context.Context, request *pathRequest) (entryResponse, error) {
	file, err := c.files().Stat(ctx, c.resolveClean(request.Path))
	if protocol.Errno(err) == "ENOTDIR" {
		err = protocol.Refusal(http.StatusNotFound, "%s", err)
	}
	return respond(file, err)
}

func (c call) makeDir(ctx context.Context, request *pathRequest) (entryResponse, error) {
	name := c.resolveClean(request.Path)
	if file, err := c.files().Stat(ctx, name); err == nil && typeOf(file) == jobs.FileTypeDirectory {
		return entryResponse{}, connect.NewError(connect.CodeAlreadyExists, fmt.Errorf("the directory %s is there already", entryOf(file).Path))
	}
	return respond(c.files().MakeDir(ctx, name))
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

func (c call) move(ctx context.Context, request *moveRequest) (entryResponse, error) {
	if err := cmp.Or(jobs.CheckFilePath("source", request.Source), jobs.CheckFilePath("destination", request.Destination)); err != nil {
		return entryResponse{}, err
	}
	return respond(c.files().Move(ctx, c.resolveClean(request.Source), c.resolveClean(request.Destination)))
}

func (c call) remove(ctx context.Context, request *pathRequest) (empty, error) {
	// An empty path would otherwise remove the whole home.
	if err := jobs.CheckFilePath("path", request.Path); err != nil {
		return empty{}, err
	}
	err := c.files().Remove(ctx, c.resolveClean(request.Path))
	if protocol.Errno(err) == "ENOENT" {
		err = nil
	}
	return empty{}, err
}

type listDirRequest struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"`
}

type listDirResponse struct {
	Entries []entry `json:"entries"`
}

const (
	// A listing is one message, so its entries are all in memory. maxListedBytes counts their text.
	maxListedFiles, maxListedBytes = 200_000, 64 << 20
	// dirsAtOnce is how many directories of one level are read at a time.
	dirsAtOnce = 8
)

// listing gathers a tree a level at a time.
type listing struct {
	files live.Files
	// turns is taken, once, when the listing becomes large.
	turns *semaphore.Weighted

	mu      sync.Mutex
	entries []entry
	bytes   int
	large   bool
	// deeper has the directories of the next level.
	deeper []string
}

func (c call) listDir(ctx context.Context, request *listDirRequest) (listDirResponse, error) {
	l := &listing{files: c.files(), turns: c.LargeCalls, deeper: []string{c.resolveClean(request.Path)}}
	defer func() {
		if l.large {
			l.turns.Release(1)
		}
	}()
	for level := 0; level < max(request.Depth, 1) && len(l.deeper) > 0; level++ {
		dirs := l.deeper
		l.deeper = nil
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(dirsAtOnce)
		for _, dir := range dirs {
			group.Go(func() error {
				err := l.read(ctx, dir)
				if level > 0 && protocol.Errno(err) != "" {
					return nil // It has been removed meanwhile, or cannot be read.
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return listDirResponse{}, err
		}
	}
	// Each directory is followed by what is in it.
	order := strings.NewReplacer("/", "\x00")
	slices.SortFunc(l.entries, func(a, b entry) int { return strings.Compare(order.Replace(a.Path), order.Replace(b.Path)) })
	return listDirResponse{l.entries}, nil
}

func (l *listing) read(ctx context.Context, dir string) error {
	for cursor := ""; ; {
		files, next, err := l.files.List(ctx, dir, cursor)
		if err == nil {
			err = l.add(ctx, files)
		}
		if err != nil || next == "" {
			return err
		}
		cursor = next
	}
}

func (l *listing) add(ctx context.Context, files []livecall.File) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, file := range files {
		listed := entryOf(file)
		l.entries = append(l.entries, listed)
		l.bytes += len(listed.Path) + len(listed.SymlinkTarget) + len(listed.Owner) + len(listed.Group)
		for name, value := range listed.Metadata {
			l.bytes += len(name) + len(value)
		}
		if file.Type == jobs.FileTypeDirectory {
			l.deeper = append(l.deeper, listed.Path)
		}
	}
	if len(l.entries) > maxListedFiles || l.bytes > maxListedBytes {
		return protocol.Refusal(http.StatusBadRequest,
			"the listing has more than the maximum of %d files or %d MiB; ask for less depth, or run find", maxListedFiles, maxListedBytes>>20)
	}
	const entryBytes = 256
	if !l.large && l.bytes+entryBytes*len(l.entries) > protocol.SmallBytes {
		err := l.turns.Acquire(ctx, 1)
		l.large = err == nil
		return err
	}
	return nil
}
