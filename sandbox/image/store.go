// Package image makes and keeps the root file systems that sandboxes run on.
//
// Whatever an image comes from, it is stored as one uncompressed EROFS file,
// named by its digest and never changed. A name is a small record that points
// at such a file. Any number of processes may share one directory.
package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/kiln/sandbox"
)

// DefaultDir holds the images unless KILN_IMAGE_DIR names another place.
const DefaultDir = "/var/cache/kiln/images"

// ErrNotFound says that no image has the name.
var ErrNotFound = errors.New("no such image")

// InvalidError says that a name, recipe or source is wrong, before any work was done.
type InvalidError struct{ Reason string }

func (e *InvalidError) Error() string { return e.Reason }

func invalid(format string, args ...any) error {
	return &InvalidError{Reason: fmt.Sprintf(format, args...)}
}

// The parts of a store's directory.
const (
	namesDir = "names" // NAME.json, an Info.
	rootsDir = "roots" // DIGEST.erofs, and perhaps DIGEST.erofs.owned.
	locksDir = "locks" // NAME, held while that image is being made.
	stageDir = "stage" // NAME/, the work in progress under that lock.
)

// Store is a directory of images. It is safe for concurrent use.
type Store struct {
	dir string
	log *slog.Logger

	mu sync.Mutex
	// pins holds a shared lock on each root that Get has handed out, by digest.
	pins map[string]*os.File
}

// Info describes an image.
type Info struct {
	Name string `json:"name"`
	// Digest is empty for a built-in image that has yet to be built.
	Digest string   `json:"digest,omitempty"`
	Env    []string `json:"env,omitempty"`
	// Source says what the image was made from. A registry's is pinned by digest.
	Source  string    `json:"source"`
	Size    int64     `json:"size,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Recipe identifies the built-in recipe that made the image, if one did.
	Recipe string `json:"recipe,omitempty"`
	// Layers has the LayerDigests of an image that Keep protects, if that is not one of the store's own.
	Layers []string `json:"layers,omitempty"`
}

// Open returns the store in dir; an empty dir means $KILN_IMAGE_DIR, or else
// DefaultDir. Slow work is announced on log, or on the default logger if it is nil.
func Open(dir string, log *slog.Logger) (*Store, error) {
	dir, err := filepath.Abs(cmp.Or(dir, os.Getenv("KILN_IMAGE_DIR"), DefaultDir))
	if err != nil {
		return nil, fmt.Errorf("open image directory: %w", err)
	}
	return &Store{dir: dir, log: cmp.Or(log, slog.Default()), pins: map[string]*os.File{}}, nil
}

// InUse says whether an image has ever been made in dir.
func InUse(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, namesDir))
	return err == nil
}

// Dir returns the store's directory.
func (s *Store) Dir() string { return s.dir }

// Close gives up the images that Get returned.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, pin := range s.pins {
		errs = append(errs, pin.Close())
	}
	clear(s.pins)
	return errors.Join(errs...)
}

// Get returns the image that has the name now, first building a built-in one
// that is missing or whose recipe has changed. Its file stays until Close, even
// if the image is replaced or removed meanwhile.
func (s *Store) Get(ctx context.Context, name string) (sandbox.Image, error) {
	for ctx.Err() == nil {
		info, err := s.Describe(name)
		if errors.Is(err, ErrNotFound) && IsBuiltIn(name) {
			info, err = s.buildBuiltIn(ctx, name)
		}
		if err != nil {
			return sandbox.Image{}, err
		}
		// A root that has gone was replaced since the look-up.
		if err := s.pin(info.Digest); !errors.Is(err, fs.ErrNotExist) {
			return sandbox.Image{Name: name, Digest: info.Digest, RootFS: s.rootPath(info.Digest), Env: info.Env, Recipe: info.Recipe}, err
		}
	}
	return sandbox.Image{}, context.Cause(ctx)
}

// Has says whether Get would return the image without building it.
func (s *Store) Has(name string) bool {
	_, err := s.Describe(name)
	return err == nil
}

// Names returns, sorted, every name that Get accepts: built-in or present.
func (s *Store) Names() ([]string, error) {
	infos, err := s.List()
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names, err
}

// List describes the images that are present and the built-in ones, by name.
func (s *Store) List() ([]Info, error) {
	recorded, err := s.recordedNames()
	if err != nil {
		return nil, err
	}
	names := slices.Concat(recorded, BuiltIn())
	slices.Sort(names)

	var infos []Info
	for _, name := range slices.Compact(names) {
		info, err := s.Describe(name)
		switch {
		case err == nil:
			infos = append(infos, info)
		case !errors.Is(err, ErrNotFound):
			return nil, err
		case IsBuiltIn(name):
			infos = append(infos, Info{Name: name, Source: builtInSource})
		}
	}
	return infos, nil
}

// Remove forgets a name. The image's file goes once no process uses it.
func (s *Store) Remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	err := os.Remove(s.recordPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s", ErrNotFound, name)
	}
	if err != nil {
		return fmt.Errorf("remove image: %w", err)
	}
	return s.Prune(ctx)
}

// Describe returns the record of an image that is present, whole and up to date.
func (s *Store) Describe(name string) (Info, error) {
	if err := checkName(name); err != nil {
		return Info{}, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	for missing := ""; ; {
		info, err := s.readRecord(name)
		if err != nil {
			return Info{}, err
		}
		if info.Digest == missing || info.Recipe != "" && info.Recipe != recipeID(name) {
			return Info{}, fmt.Errorf("%w: %s", ErrNotFound, name)
		}
		if _, err := os.Stat(s.rootPath(info.Digest)); !errors.Is(err, fs.ErrNotExist) {
			return info, err
		}
		missing = info.Digest // Read again: it may just have been replaced.
	}
}

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func (s *Store) readRecord(name string) (Info, error) {
	data, err := os.ReadFile(s.recordPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Info{}, fmt.Errorf("%w: %s", ErrNotFound, name)
	}
	if err != nil {
		return Info{}, fmt.Errorf("read image record: %w", err)
	}
	var info Info
	if json.Unmarshal(data, &info) != nil || !digestPattern.MatchString(info.Digest) {
		return Info{}, fmt.Errorf("%s is damaged: remove the image and add it again", s.recordPath(name))
	}
	return info, nil
}

func (s *Store) recordedNames() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, namesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list images: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

func (s *Store) recordPath(name string) string {
	return filepath.Join(s.dir, namesDir, name+".json")
}

func (s *Store) rootPath(digest string) string {
	return filepath.Join(s.dir, rootsDir, strings.TrimPrefix(digest, "sha256:")+".erofs")
}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,127}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return invalid("%q is not an image name: use up to 128 lower-case letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}
