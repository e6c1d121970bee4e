package repo

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type texts = map[string]string

func treeOf(files texts) *Tree {
	tree := &Tree{files: map[string]file{}}
	for name, text := range files {
		tree.files[name] = file{mode: 0o644, data: []byte(text)}
	}
	return tree
}

func (t *Tree) texts() texts {
	files := texts{}
	for name, file := range t.files {
		files[name] = string(file.data)
	}
	return files
}

const (
	plainHeader = "--- a/f\n+++ b/f\n"
	gitHeader   = "diff --git a/f b/f\n" + plainHeader
	secondFile  = "--- a/g\n+++ b/g\n@@ -1 +1 @@\n-g\n+G\n"
	mail        = "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Mend\n\n" +
		"- one\n+two\n@@\n-- \nthree\n---\n f | 2 +-\n\n"
	signature = "-- \n2.39.5\n\n"
	stub      = "diff --git a/logo b/logo\nindex 1111111..2222222 100644\nBinary files a/logo and b/logo differ\n"
)

func TestAPatchIsAppliedWhole(t *testing.T) {
	const before, upperB = "a\nb\nc\n\n\nd\n", "a\nB\nc\n\n\nd\n"
	const hunk = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
	for name, c := range map[string]struct{ before, diff, f, g, warning string }{
		"the new side is undercounted":   {before, plainHeader + "@@ -6 +6 @@\n-d\n+D\n+E\n", "a\nb\nc\n\n\nD\nE\n", "g\n", "too few"},
		"the old side is undercounted":   {"a\nb\nc\n", plainHeader + "@@ -1,2 +1 @@\n a\n-b\n-c\n", "a\n", "g\n", "too few"},
		"a change follows blank lines":   {before, plainHeader + hunk + "\n\n-d\n+D\n" + secondFile, "a\nB\nc\n\n\nD\n", "G\n", "too few"},
		"only context is not counted":    {before, plainHeader + "@@ -1,2 +1,2 @@\n a\n-b\n+B\n c\n", upperB, "g\n", "too few"},
		"an undercounted mail":           {"a\n", mail + gitHeader + "@@ -1 +1,2 @@\n a\n+b\n+c\n" + signature, "a\nb\nc\n", "g\n", "too few"},
		"a series":                       {before, mail + gitHeader + hunk + signature + mail + secondFile + "--\nAda\n", upperB, "G\n", ""},
		"a signature that is none":       {"a\n- \n", mail + gitHeader + "@@ -1,2 +1 @@\n a\n-- \n" + signature, "a\n", "g\n", ""},
		"changes that look like names":   {"-- x\nb\nc\n", gitHeader + "@@ -1 +1 @@\n--- x\n+++ y\n@@ -3 +3 @@\n-c\n+C\n", "++ y\nb\nC\n", "g\n", ""},
		"trimmed context":                {before, plainHeader + "@@ -1,5 +1,5 @@\n a\n-b\n+B\n c", upperB, "g\n", ""},
		"all context after is trimmed":   {before, plainHeader + "@@ -2,4 +2,4 @@\n b\n-c\n+C\n", "a\nb\nC\n\n\nd\n", "g\n", ""},
		"trimmed before the next file":   {before, plainHeader + "@@ -1,4 +1,4 @@\n a\n-b\n+B\n c\n" + secondFile, upperB, "G\n", ""},
		"trimmed before a signature":     {before, mail + gitHeader + "@@ -1,4 +1,4 @@\n a\n-b\n+B\n c\n" + signature, upperB, "g\n", ""},
		"no context at all":              {before, gitHeader + "@@ -0,0 +1 @@\n+0\n@@ -1,0 +3 @@\n+1\n", "0\na\n1\nb\nc\n\n\nd\n", "g\n", ""},
		"CRLF, and no last ending":       {"a\r\nb\r\n", plainHeader + "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B", "a\r\nB\r\n", "g\n", ""},
		"two fences, and lists":          {before, "- Plan\n```diff\n" + plainHeader + hunk + "```\n- Then\n```\n" + secondFile + "```\n\n- Done\n", upperB, "G\n", ""},
		"a list after the last hunk":     {before, plainHeader + hunk + "\n- Mends b\n", upperB, "g\n", `line 9, "- Mends b"`},
		"a change that has no header":    {before, "```\n" + plainHeader + hunk + "```\nAlso:\n```\n-d\n```\n", upperB, "g\n", `"-d"`},
		"an indented diff":               {before, plainHeader + hunk + "Also:\n  --- a/g\n  +++ b/g\n  @@ -1 +1 @@\n  -g\n", upperB, "g\n", "read as prose"},
		"a binary stub":                  {before, stub + gitHeader + hunk, upperB, "g\n", `left out: line 1, "diff --git a/logo`},
		"nothing but a binary stub":      {before, stub, before, "g\n", "left out"},
		"the binary stub of diff -r":     {before, plainHeader + hunk + "Binary files a/logo and b/logo differ\n", upperB, "g\n", "left out: line 8"},
		"a file that diff -r only names": {before, "Only in b: new\n" + plainHeader + hunk, upperB, "g\n", "left out: line 1"},
		"a submodule": {before, plainHeader + hunk + "diff --git a/s b/s\nindex 1111111..2222222 160000\n--- a/s\n+++ b/s\n" +
			"@@ -1 +1 @@\n-Subproject commit 1\n+Subproject commit 2\n", upperB, "g\n", "submodule"},
	} {
		tree := treeOf(texts{"f": c.before, "g": "g\n"})
		warnings, err := tree.Apply(t.Context(), []byte(c.diff))
		if wrong := cmp.Diff(texts{"f": c.f, "g": c.g}, tree.texts()); err != nil || wrong != "" {
			t.Errorf("%s: %v\n%s", name, err, wrong)
		}
		if said := strings.Join(warnings, "\n"); !strings.Contains(said, c.warning) || c.warning == "" && said != "" {
			t.Errorf("%s: warned %q, want %q", name, said, c.warning)
		}
	}
}

func TestAPatchThatMayHaveLostAPartIsRefused(t *testing.T) {
	const hunk = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
	for diff, cause := range map[string]string{
		plainHeader + "@@ -1,2 +1,4 @@\n a\n b\n+x\n":                                           "cut short",
		plainHeader + "@@ -1,9 +1,9 @@\n a\n-b\n+B\n":                                           "cut short",
		plainHeader + hunk + "diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n": "cut short",
		plainHeader + hunk + "@@ ... @@\n-d\n+D\n":                                              "line 8",
		plainHeader + hunk + "And:\n@@ -6 +6 @@\n-d\n+D\n":                                      "line 9",
		plainHeader + hunk + "d\n+e\n":                                                          "outside any hunk",
		plainHeader + hunk + "```\n+e\n":                                                        "outside any hunk",
		plainHeader + hunk + "\n+ e\n":                                                          "outside any hunk",
		plainHeader + hunk + "\n- * d\n":                                                        "outside any hunk",
		plainHeader + hunk + "\n-gone\n":                                                        "patch failed",
		plainHeader + hunk + "diff --cc g\n":                                                    "no unified diff",
		plainHeader + hunk + "Subject: 2/2\nContent-Transfer-Encoding: base64\n\nLS0t\n":        "encoded mail",
		plainHeader + hunk + stub:                                                               "logo",
	} {
		before := texts{"f": "a\nb\nc\n\n * d\n"}
		tree := treeOf(before)
		if err := tree.Patch(t.Context(), []byte(diff)); err == nil || !strings.Contains(err.Error(), cause) || !maps.Equal(tree.texts(), before) {
			t.Errorf("%q: %v, want %q; files: %q", diff, err, cause, tree.texts())
		}
	}
}

const commit = `commit() { git add -A; git -c user.name=A -c user.email=a@example.com commit -qm "$1"; }; `

func TestEachCommitOfASeriesBuildsOnTheLast(t *testing.T) {
	const start = `seq 30 >moved; seq 40 50 >dropped; printf '\0a' >gone.bin; { seq 900; printf '\0'; } >kept.bin; `
	dir := directory(t, commit+"mkdir work; cd work; git init -q;"+start+`commit start; git tag start
		echo 31 >>moved; echo 51 >>dropped; echo x >brief; printf '\0b' >>kept.bin; printf '\0c' >new.bin; commit '- one'
		git mv moved 'é new'; rm dropped brief gone.bin; commit two
		echo 32 >>'é new'; commit three
		git format-patch --stdout start >../mailed; git format-patch --stdout --attach --base=start start >../attached
		git log -p --binary --stat --reverse start.. >../log; git log -p --binary --reverse --format= start.. >../joined`)
	want := read(t, filepath.Join(dir, "work")).texts()
	for _, form := range []string{"mailed", "attached", "log", "joined"} {
		diff, err := os.ReadFile(filepath.Join(dir, form))
		if err != nil {
			t.Fatal(err)
		}
		tree := read(t, directory(t, start))
		err = tree.Patch(t.Context(), diff)
		if wrong := cmp.Diff(want, tree.texts()); err != nil || wrong != "" {
			t.Errorf("%s: %v\n%s", form, err, wrong)
		}
	}
}

func TestABinaryFileIsDeletedWithoutItsContent(t *testing.T) {
	tree := treeOf(texts{"logo": "\x00", "f": ""})
	diff := "diff --git a/logo b/logo\ndeleted file mode 100644\nindex f76dd23..0000000\nBinary files a/logo and /dev/null differ\n"
	if err := tree.Patch(t.Context(), []byte(diff)); err != nil || tree.names() != "f" {
		t.Errorf("%v; files: %s", err, tree.names())
	}
}

func TestAPatchPastALimitIsRefused(t *testing.T) {
	var copies strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&copies, "diff --git a/f b/c%d\ncopy from f\ncopy to c%[1]d\n", i)
	}
	const mode = "diff --git a/f b/f\nold mode 100644\nnew mode 100644\n"
	for _, c := range []struct{ diff, limit string }{
		{strings.Repeat("\n", 64<<20+1), "64 MiB"},
		{strings.Repeat(mode, 200_001), "200000 files"},
		{strings.Repeat(mode, 2001), "2000 diffs"},
		{copies.String(), "1024 MiB"},
		{"diff --git a/n b/n\nnew file mode 100644\nGIT binary patch\nliteral 2000000000\nHcmV?d00001\n\n", "1024 MiB"},
	} {
		err := treeOf(texts{"f": strings.Repeat("x", 1<<20)}).Patch(t.Context(), []byte(c.diff))
		if err == nil || !strings.Contains(err.Error(), c.limit) {
			t.Errorf("%.60q: %v, want %q", c.diff, err, c.limit)
		}
	}
}
