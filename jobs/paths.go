package jobs

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// DefaultWorkdir is the working directory of a job that names none.
const DefaultWorkdir = "/work"

const (
	maxPathBytes    = 3072
	maxSegmentBytes = 255
	maxSegments     = 128
	maxFiles        = 200_000
	maxWritable     = 16
)

// CleanPath returns the plain form of a path within the working directory, or a *FieldError.
func CleanPath(name string) (string, error) {
	clean := path.Clean(name)
	switch {
	case path.IsAbs(name):
		return "", fieldError("", "the path must be relative to the working directory, with no leading /")
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "", fieldError("", `the path leaves the working directory; remove the ".."`)
	}
	return clean, checkPathBytes(clean)
}

func checkPathBytes(name string) error {
	tooLong := func(segment string) bool { return len(segment) > maxSegmentBytes }
	switch {
	case strings.Contains(name, "\x00"):
		return fieldError("", "a path cannot hold a NUL character")
	case len(name) > maxPathBytes || strings.Count(name, "/") > maxSegments || slices.ContainsFunc(strings.Split(name, "/"), tooLong):
		return fieldError("", "a path may have %d bytes in %d parts, each of %d bytes", maxPathBytes, maxSegments, maxSegmentBytes)
	}
	return nil
}

func checkPaths(job *Job) error {
	if job.JUnit != "" {
		if _, err := checkGlob(job.JUnit); err != nil {
			return Within("junit", err)
		}
	}
	if err := cleanDirectories(job); err != nil {
		return err
	}
	if err := cleanFiles(job); err != nil {
		return err
	}
	if err := cleanRemovals(job); err != nil {
		return err
	}
	if err := checkGlobs("collect", job.Collect); err != nil {
		return err
	}
	return checkWorkdir(job)
}

// checkWorkdir refuses a read-only working directory, if the job has files for it.
func checkWorkdir(job *Job) error {
	hasFiles := job.Code != nil || job.Archive != nil
	for name := range job.Files {
		hasFiles = hasFiles || !path.IsAbs(name)
	}
	if hasFiles && job.Workdir != "" && !job.CanWrite(job.Workdir) {
		return fieldError("workdir", "%s is read-only, so the job's files cannot go there; add it to writable", quote(job.Workdir))
	}
	return nil
}

// cleanFilePath returns the plain form of a key of Files. It stays absolute only outside the working directory.
func (j *Job) cleanFilePath(name string) (string, error) {
	if !path.IsAbs(name) {
		return CleanPath(name)
	}
	clean, err := cleanDirectory(name)
	workdir := cmp.Or(j.Workdir, DefaultWorkdir)
	switch {
	case err != nil:
		return "", err
	case !j.CanWrite(clean):
		return "", fieldError("", "%s is read-only; add it to writable, or give a path relative to the working directory", quote(path.Dir(clean)))
	case IsWithin(workdir, clean):
		return ".", nil // It names a directory.
	case workdir != "/" && IsWithin(clean, workdir):
		return strings.TrimPrefix(clean, workdir+"/"), nil
	}
	return clean, nil
}

// cleanFiles gives each file its plain path, and refuses two that cannot both exist.
func cleanFiles(job *Job) error {
	if len(job.Files) == 0 {
		return nil
	}
	if len(job.Files) > maxFiles {
		return countLimits["files"].refusal("files")
	}
	files := make(map[string]Content, len(job.Files))
	for _, name := range slices.Sorted(maps.Keys(job.Files)) {
		clean, err := job.cleanFilePath(name)
		if err != nil {
			return Within(member("files", name), err)
		}
		if clean == "." || strings.HasSuffix(name, "/") {
			return fieldError(member("files", name), "the path must name a file; directories are made as needed")
		}
		if _, taken := files[clean]; taken {
			return fieldError(member("files", name), "names %s a second time; keep one", quote(clean))
		}
		files[clean] = job.Files[name]
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for end := strings.LastIndexByte(name, '/'); end > 0; end = strings.LastIndexByte(name[:end], '/') {
			if _, isFile := files[name[:end]]; isFile {
				return fieldError(member("files", name), "lies beneath %s, which is a file; rename one", quote(name[:end]))
			}
		}
	}
	job.Files = files
	return nil
}

func cleanRemovals(job *Job) (err error) {
	switch {
	case job.Archive == nil && job.Overlay != nil:
		return fieldError("overlay", "needs archive; give a single one as that")
	case job.Archive == nil && len(job.Remove) > 0:
		return fieldError("remove", "needs archive, whose paths it leaves out")
	}
	job.Remove = slices.Clone(job.Remove)
	for i, name := range job.Remove {
		if job.Remove[i], err = CleanPath(name); err != nil {
			return Within(element("remove", i), err)
		}
	}
	return nil
}

// scratchDirs are always writable, and reservedDirs belong to the sandbox.
var (
	scratchDirs  = []string{DefaultWorkdir, "/tmp", "/home/sandbox"}
	reservedDirs = []string{"/proc", "/sys", "/dev", "/run/kiln", "/.kiln"}
)

// IsWithin says whether name is dir or lies beneath it. Both are clean and absolute.
func IsWithin(name, dir string) bool {
	return name == dir || dir == "/" || strings.HasPrefix(name, dir+"/")
}

// CanWrite says whether the job may change the directory dir.
func (j *Job) CanWrite(dir string) bool {
	return slices.ContainsFunc(slices.Concat(scratchDirs, j.Writable), func(root string) bool { return IsWithin(dir, root) })
}

func cleanDirectories(job *Job) error {
	if len(job.Writable) > maxWritable {
		return fieldError("writable", "has more than the maximum of %d paths", maxWritable)
	}
	var writable []string
	for i, dir := range job.Writable {
		dir, err := cleanDirectory(dir)
		if err != nil {
			return Within(element("writable", i), err)
		}
		for _, mount := range slices.Concat(scratchDirs, reservedDirs) {
			if dir != "/" && mount != dir && IsWithin(mount, dir) {
				return fieldError(element("writable", i), "would cover %s; name a directory further down, or / for the whole image", mount)
			}
		}
		writable = append(writable, dir)
	}
	// Parents sort first, and make their children writable already.
	slices.Sort(writable)
	job.Writable = nil
	for _, dir := range writable {
		if !job.CanWrite(dir) {
			job.Writable = append(job.Writable, dir)
		}
	}

	if job.Workdir == "" {
		return nil
	}
	dir, err := cleanDirectory(job.Workdir)
	if err != nil {
		return Within("workdir", err)
	}
	job.Workdir = dir
	return nil
}

func cleanDirectory(dir string) (string, error) {
	if !path.IsAbs(dir) {
		return "", fieldError("", "must be an absolute path, such as /testbed")
	}
	dir = path.Clean(dir)
	for _, reserved := range reservedDirs {
		if IsWithin(dir, reserved) {
			return "", fieldError("", "cannot lie in %s, which belongs to the sandbox", reserved)
		}
	}
	return dir, checkPathBytes(dir)
}
