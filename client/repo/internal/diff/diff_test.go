package diff

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
)

const names = "--- a/f\n+++ b/f\n"

func written(d *Diff) string {
	var text strings.Builder
	for _, file := range d.Files {
		text.WriteString(file.Text)
	}
	return text.String()
}

// FuzzParse checks that a reader who trusts each hunk's counts, as git does, reads all that Parse wrote.
// It also checks that no added line after the first hunk goes without a word, unless a message or a fence sets it apart.
func FuzzParse(f *testing.F) {
	f.Add(names + "@@ -1 +1 @@\n-a\n+b\n+c\n\n- item\n")
	f.Add("Subject: x\n\ndiff --git a/f b/f\n" + names + "@@ -1,4 +1,4 @@\n\n-a\n\\ No newline\n+b\n-- \n2.39.5\n")
	f.Add("diff --git a/f b/g\nrename from \"f\"\nrename to g\nBinary files a/f and b/g differ\n```\n")
	f.Add("diff --git a/f b/f\nGIT binary patch\ndelta 8\nPcmZ3?y+xWS1P{^x\n\nliteral 0\nHcmV?d00001\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text + "\n")
		if err != nil {
			return
		}
		for _, file := range parsed.Files {
			if _, hunks, found := strings.Cut(file.Text, "\n@@ "); found && !strings.Contains(file.Text, "GIT binary patch") {
				checkCounts(t, "@@ "+hunks)
			}
		}
		isSetApart := strings.Contains(text, "Subject: ") || strings.Contains(text, "From ") || strings.Contains(text, "commit ") || strings.Contains(text, "# HG")
		remarks := len(parsed.LeftOut.List()) + len(parsed.Warnings.List())
		if kept := strings.Count(written(parsed), "\n+"); kept < strings.Count(text, "\n+") && remarks == 0 && !isSetApart && !strings.Contains(text, "deleted file") {
			t.Errorf("an added line was dropped in silence, which left:\n%s", written(parsed))
		}
	})
}

func checkCounts(t *testing.T, hunks string) {
	t.Helper()
	var start, old, added int
	for line := range strings.Lines(hunks) {
		switch {
		case line[0] == '\\':
		case old == 0 && added == 0:
			line = strings.ReplaceAll(line, ",", " ")
			if _, err := fmt.Sscanf(line, "@@ -%d %d +%d %d @@", &start, &old, &start, &added); err != nil {
				t.Fatalf("%q lies outside the hunks of:\n%s", line, hunks)
			}
		case line[0] == '-':
			old--
		case line[0] == '+':
			added--
		case line[0] == ' ':
			old, added = old-1, added-1
		default:
			t.Fatalf("%q is no line of a hunk", line)
		}
	}
	if old != 0 || added != 0 {
		t.Fatalf("the counts are wrong in:\n%s", hunks)
	}
}

func TestParsingCostsInProportionToSize(t *testing.T) {
	for name, c := range map[string]struct{ start, unit string }{
		"short lines": {names + "@@ -0,0 +1 @@\n", "+\n"},
		"empty lines": {names + "@@ -0,0 +1 @@\n+\n", "\n"},
		"hunks":       {names, "@@ -1 +1 @@\n+\n-\n"},
		"files":       {"", names + "@@ -1 +1 @@\n+\n-\n"},
		"warnings":    {names + "@@ -0,0 +1 @@\n+\nSo:\n", "- x\n"},
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 200_000, 3*costtest.MiB, func(size int) func() {
				text := c.start + strings.Repeat(c.unit, size/len(c.unit))
				return func() {
					if _, err := Parse(text); err != nil {
						t.Error(err)
					}
				}
			})
		})
	}
}
