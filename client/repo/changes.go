package repo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// sandboxDir reads a held sandbox's working directory with the programs that nearly every image has.
// Nothing that it reads is trusted.
type sandboxDir struct {
	kiln *client.Client
	id   string
	// spool is the file in the sandbox through which each script's output comes.
	spool string
}

// readChanges returns the files of a sandbox's working directory that differ from the known sums, and the names of those that are gone.
func readChanges(ctx context.Context, kiln *client.Client, sandbox string, known map[string]string) (changed map[string]file, removed []string, err error) {
	dir := sandboxDir{kiln: kiln, id: sandbox, spool: "/tmp/.kiln-" + rand.Text()}
	defer dir.removeSpool(ctx)
	modes, tracked, err := dir.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	for name := range known {
		if _, exists := modes[name]; !exists {
			removed = append(removed, name)
		}
	}
	ignored, err := dir.ignored(ctx, modes)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range ignored {
		if known[name] == "" && !tracked[name] {
			delete(modes, name)
		}
	}
	if len(modes) > maxTreeFiles {
		return nil, nil, errTooManyFiles
	}
	if err := dir.dropUnchanged(ctx, modes, known); err != nil {
		return nil, nil, err
	}
	changed, err = dir.fetch(ctx, slices.Sorted(maps.Keys(modes)))
	return changed, removed, err
}

// run runs a script with the names on its stdin, each ended by a NUL, and returns its output.
func (d sandboxDir) run(ctx context.Context, script string, names []string) ([]byte, error) {
	const wallSeconds = 120
	result, err := d.kiln.Exec(ctx, d.id, jobs.Job{
		Command: []string{"sh", "-c", `exec >"$1"; ` + script, "sh", d.spool},
		Stdin:   &jobs.Content{Data: joinNames(names)}, Limits: jobs.Limits{WallSeconds: wallSeconds},
	})
	if err != nil {
		return nil, err
	}
	if result.Status != jobs.StatusOK {
		return nil, fmt.Errorf("cannot read the sandbox's working directory: %s %.500s", result.Message, result.Stderr)
	}
	output, err := d.kiln.ReadFile(ctx, d.id, d.spool)
	if err != nil {
		return nil, fmt.Errorf("cannot read the sandbox's working directory: %w", err)
	}
	return output, nil
}

func (d sandboxDir) removeSpool(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = d.kiln.Exec(ctx, d.id, jobs.Job{Command: []string{"rm", "-f", d.spool}}) // At worst it stays in /tmp.
}

// joinNames puts "./" before each name, so that no program takes it for an option or a pattern.
func joinNames(names []string) []byte {
	var joined []byte
	for _, name := range names {
		joined = append(joined, "./"+name+"\x00"...)
	}
	return joined
}

// listScript prints four lists of names, with an empty name after each of the first three: files, executable
// files, links, and the files that git tracks, which count even if .gitignore names them.
const listScript = `list() { find . -xdev -name .git -prune -o "$@" -print0 && printf '\0'; }
list -type f ! -perm -100 && list -type f -perm -100 && list -type l && { git ls-files -z 2>/dev/null || true; }`

// list returns the mode of each file and link.
func (d sandboxDir) list(ctx context.Context) (modes map[string]fs.FileMode, tracked map[string]bool, err error) {
	output, err := d.run(ctx, listScript, nil)
	if err != nil {
		return nil, nil, err
	}
	modes, tracked = map[string]fs.FileMode{}, map[string]bool{}
	lists := []fs.FileMode{0o644, 0o755, fs.ModeSymlink | 0o777}
	for name := range strings.SplitSeq(string(output), "\x00") {
		switch {
		case len(lists) == 0:
			tracked[name] = true
		case name == "":
			lists = lists[1:]
		case !filepath.IsLocal(name) || isInGit(name):
			return nil, nil, fmt.Errorf("the sandbox lists %.200q, which is no file of its working directory", name)
		default:
			modes[path.Clean(name)] = lists[0]
		}
	}
	if len(lists) > 0 {
		return nil, nil, errors.New("the sandbox's list of files is cut short")
	}
	return modes, tracked, nil
}

// alwaysIgnored is what merely running a repository's code leaves behind.
const alwaysIgnored = "__pycache__/\n"

// ignored returns the names that the directory's own .gitignore files leave out.
func (d sandboxDir) ignored(ctx context.Context, modes map[string]fs.FileMode) (ignored []string, err error) {
	names := slices.Sorted(maps.Keys(modes))
	rules, err := d.fetch(ctx, slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return path.Base(name) != ".gitignore" || !modes[name].IsRegular()
	}))
	if err != nil {
		return nil, err
	}
	err = inScratch(ctx, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		// The work tree lies apart from .git, so that no name can reach that.
		files := map[string][]byte{"tree/.gitignore": nil, "excludes": []byte(alwaysIgnored)}
		for name, rule := range rules {
			files["tree/"+name] = rule.data
		}
		for name, data := range files {
			if err := (file{mode: 0o644, data: data}).store(root, name); err != nil {
				return err
			}
		}
		output, err := git(ctx, filepath.Join(dir, "tree"), joinNames(names), "--git-dir=../.git", "--work-tree=.",
			"-c", "core.excludesFile="+filepath.Join(dir, "excludes"), "check-ignore", "--no-index", "--stdin", "-z")
		for name := range strings.SplitSeq(string(output), "\x00") {
			ignored = append(ignored, path.Clean(name))
		}
		return ignoreNoMatch(err)
	})
	return ignored, err
}

// dropUnchanged removes from modes the files that have their known sums. A file whose sum cannot be had stays.
func (d sandboxDir) dropUnchanged(ctx context.Context, modes map[string]fs.FileMode, known map[string]string) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(modes)), func(name string) bool { return known[name] == "" || !modes[name].IsRegular() })
	if len(names) == 0 {
		return nil
	}
	output, err := d.run(ctx, "xargs -0 sha256sum 2>/dev/null || true", names)
	for line := range strings.SplitSeq(string(output), "\n") {
		digest, name, _ := strings.Cut(line, "  ./")
		if known[name] == sumOf(modes[name], "sha256:"+digest) {
			delete(modes, name)
		}
	}
	return err
}

// fetch returns the named files and links.
func (d sandboxDir) fetch(ctx context.Context, names []string) (map[string]file, error) {
	if len(names) == 0 {
		return nil, nil
	}
	output, err := d.run(ctx, "xargs -0 tar -cf - | gzip -1", names)
	if err != nil {
		return nil, err
	}
	all, err := unpack(output)
	if err != nil {
		return nil, fmt.Errorf("cannot read the sandbox's files: %w", err)
	}
	files := map[string]file{}
	for _, name := range names {
		found, ok := all[name]
		if !ok {
			return nil, fmt.Errorf("cannot read %.200q in the sandbox: it is unreadable or gone, or the image has no tar", name)
		}
		files[name] = found
	}
	return files, nil
}
