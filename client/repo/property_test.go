package repo

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// awkwardLines look like parts of a diff or a mail once they have a prefix.
var awkwardLines = []string{"", "", " ", "- ", "-", "--", "-- a/x", "++ b/x", " * note", "- item", "```", "@@ -1 +1 @@", "2.39.5", `\ x`}

// randomChange returns files before and after an edit. Every other line is unique, so that a hunk fits in one place.
func randomChange(random *rand.Rand) (before, after texts) {
	before, after = texts{}, texts{}
	line := func() string { return awkwardLines[random.IntN(len(awkwardLines))] + "\n" }
	for i := range 1 + random.IntN(3) {
		var old, edited string
		for n := range 1 + random.IntN(12) {
			for _, kept := range []string{fmt.Sprintf("line %d\n", n), line()} {
				old += kept
				if random.IntN(10) > 0 {
					edited += kept
				}
				if random.IntN(10) == 0 {
					edited += line()
				}
			}
		}
		if random.IntN(5) == 0 {
			edited += "no newline"
		}
		name := fmt.Sprintf("f%d", i)
		before[name], after[name] = old, edited
		switch random.IntN(8) {
		case 0:
			delete(before, name)
		case 1:
			delete(after, name)
		}
	}
	return before, after
}

func gitDiff(t *testing.T, before, after texts, context int) string {
	t.Helper()
	dir := t.TempDir()
	for side, files := range map[string]texts{"a": before, "b": after} {
		if err := os.Mkdir(filepath.Join(dir, side), 0o700); err != nil {
			t.Fatal(err)
		}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, side, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	cmd := exec.CommandContext(t.Context(), "git", "diff", "--no-index", "--no-prefix", "--no-renames", fmt.Sprintf("-U%d", context), "a", "b")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatal(err)
	}
	return string(output)
}

var (
	hunkCounts   = regexp.MustCompile(`(?m)^@@ -\d+,(\d+) \+\d+,(\d+) @@`)
	blankContext = regexp.MustCompile(`(?m)^ $`)
	lastContext  = regexp.MustCompile(`(\n .*){1,3}\n$`)
)

// undercount lowers one count, or both, of some hunks.
func undercount(random *rand.Rand, diff string) string {
	for _, match := range slices.Backward(hunkCounts.FindAllStringSubmatchIndex(diff, -1)) {
		by := 1 + random.IntN(6)
		for _, span := range [][]int{match[4:6], match[2:4]} {
			if count, _ := strconv.Atoi(diff[span[0]:span[1]]); random.IntN(3) > 0 {
				diff = diff[:span[0]] + strconv.Itoa(max(count-by, 0)) + diff[span[1]:]
			}
		}
	}
	return diff
}

func TestWhatGitWritesIsAppliedWholeOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	undercounted, refused := 0, 0
	for range 100 {
		before, after := randomChange(random)
		diff := gitDiff(t, before, after, []int{0, 1, 3, 3}[random.IntN(4)])
		if diff == "" {
			continue
		}
		mayRefuse := random.IntN(2) == 0
		if mayRefuse {
			diff = undercount(random, diff)
			undercounted++
		} else if random.IntN(2) == 0 {
			diff = lastContext.ReplaceAllString(diff, "\n")
		}
		if random.IntN(2) == 0 {
			diff = blankContext.ReplaceAllString(diff, "")
		}
		diff = []string{diff, strings.TrimSuffix(diff, "\n"), mail + diff + signature, "Here:\n```diff\n" + diff + "```\n- Done\n"}[random.IntN(4)]
		if random.IntN(4) == 0 {
			diff = strings.ReplaceAll(diff, "\n", "\r\n")
		}

		tree := treeOf(before)
		err := tree.Patch(t.Context(), []byte(diff))
		want := after
		if err != nil && mayRefuse {
			want = before
			refused++
		}
		if !maps.Equal(tree.texts(), want) {
			t.Fatalf("%v\n%s\nbefore %q\ngot    %q\nwant   %q", err, diff, before, tree.texts(), want)
		}
	}
	t.Logf("%d of %d undercounted diffs were refused", refused, undercounted)
	if refused > undercounted/4 {
		t.Error("too many were refused")
	}
}
