package repo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/kiln/client/repo/internal/diff"
	"example.com/kiln/jobs"
)

// patchDir has the patches in the job's working directory. It is removed before the command starts.
const patchDir = ".kiln-patch"

// A job whose patch does not apply exits with patchExitCode, and ends its stderr with patchFailure.
const (
	patchExitCode = 125
	patchFailure  = "kiln: the patch does not apply"
)

// applyFunction defines `apply FILE STRIP [GIT_OPTION]`. GIT_DIR hides any repository,
// since within one git skips the files outside the current directory without a word.
const applyFunction = `set -e
apply() {
	if command -v git >/dev/null; then
		GIT_DIR=/dev/null git apply --whitespace=nowarn $2 $3 "$1"
	elif ! command -v patch >/dev/null; then
		echo "the image has neither git nor patch"; false
	else
		patch $2 --force --silent --fuzz=0 --no-backup-if-mismatch --input="$1"
	fi
}
`

// PatchInSandbox makes a job apply unified diffs to its working directory, after its set-up and before its command.
// It is for files that only the sandbox has, such as an image's /testbed, and needs git or patch there.
// The diffs are read as by Tree.Apply, with the same warnings. PatchFailed tells whether they applied.
func PatchInSandbox(ctx context.Context, job *jobs.Job, diffs ...[]byte) (warnings []string, err error) {
	plan := patchPlan{files: map[string]jobs.Content{}}
	for _, text := range diffs {
		parsed, err := parsePatch(text)
		if err == nil {
			err = plan.add(ctx, parsed.Files)
		}
		if err != nil {
			return nil, notApplied(err)
		}
		warnings = append(warnings, warningsOf(parsed)...)
	}
	if len(plan.lines) == 0 {
		return warnings, nil
	}
	script := path.Join(patchDir, "apply.sh")
	plan.files[script] = *jobs.Text(applyFunction + strings.Join(plan.lines, "\n") + "\nrm -r " + patchDir + "\n")
	maps.Copy(plan.files, job.Files)
	wrapper := fmt.Sprintf(`sh %s </dev/null >&2 || { echo %s >&2; exit %d; }; exec "$@"`, script, quoteForShell(patchFailure), patchExitCode)
	job.Files, job.Command = plan.files, append([]string{"sh", "-c", wrapper, "sh"}, job.Command...)
	return warnings, nil
}

// PatchFailed says whether a job that went through PatchInSandbox ended because a diff did not apply. Its stderr says why.
func PatchFailed(result *jobs.Result) bool {
	return result.ExitCode != nil && *result.ExitCode == patchExitCode && strings.HasSuffix(result.Stderr, patchFailure+"\n")
}

// patchPlan is the lines of a script that applies diffs, and the files that it reads.
type patchPlan struct {
	lines []string
	files map[string]jobs.Content
}

// add plans one diff in the steps in which a Tree would apply it.
func (p *patchPlan) add(ctx context.Context, files []diff.File) error {
	if len(files) == 0 {
		return nil
	}
	if err := checkBinaries(files); err != nil {
		return err
	}
	strip := stripOption(files)
	targets, err := targetsOf(ctx, files, strip)
	if err != nil {
		return err
	}
	return forEachStep(files, targets, func(files []diff.File, targets []string) error {
		var forGit []diff.File
		for i, change := range files {
			if !change.DeletesBinary {
				forGit = append(forGit, change)
				continue
			}
			name, err := jobs.CleanPath(targets[i])
			if err != nil {
				return err
			}
			p.lines = append(p.lines, "rm -- "+quoteForShell(name))
		}
		if len(forGit) == 0 {
			return nil
		}
		name := fmt.Sprintf("%s/%d.diff", patchDir, len(p.files))
		p.files[name] = jobs.Content{Data: joinDiffs(forGit)}
		p.lines = append(p.lines, strings.Join(slices.Concat([]string{"apply", name, strip}, contextOptions(forGit)), " "))
		return nil
	})
}

// targetsOf returns each file's name after the diff.
func targetsOf(ctx context.Context, files []diff.File, strip string) (targets []string, err error) {
	err = inScratch(ctx, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		targets, err = scratch{root: root, strip: strip}.names(ctx, files, "--no-reverse")
		return err
	})
	return targets, err
}

func quoteForShell(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
