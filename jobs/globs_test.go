package jobs_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

var ordinaryGlobs = []string{
	"**", "out/**/*.json", "**/target/**/TEST-*.xml", "{package,package-lock}.json", `a\{b,c\}`, "[{]x[}]", "[]a]*", "log[0-9][0-9].{txt,gz}",
	"{src,lib,test{,s}}/**/*.{js,jsx,ts,tsx,mjs,cjs,json,css}{,.map}", "**/**/*a*b*c*", "a,b,c,d,e,f,g,h,i,j,[,]*",
}

var costlyGlobs = []string{
	strings.Repeat("{a,a}", 9),
	strings.Repeat("{a,a}", 50),
	strings.Repeat("{,}", 80),
	strings.Repeat("{a,a}/", 120),
	strings.Repeat("{a}", 80),
	strings.Repeat("{a,", 40) + strings.Repeat("}", 40),
	strings.Repeat("{{a,a},{a,a}}", 5),
	strings.Repeat("{a[}],a}", 20),
	strings.Repeat("{[]a],a}", 20),
	strings.Repeat("{a,a}", 40) + "/..",
	// Cleaning takes away the brackets that hide these braces.
	"[/../" + strings.Repeat("{a,a}", 40) + "/]/..",
}

func jobsWithGlobs(globs ...string) map[string]jobs.Job {
	command := []string{"true"}
	return map[string]jobs.Job{
		"collect":      {Command: command, Collect: globs},
		"setup.inputs": {Command: command, Setup: &jobs.Setup{Commands: [][]string{command}, Inputs: globs}},
		"junit":        {Command: command, JUnit: globs[0]},
	}
}

func TestOnlyGlobsThatAreCostlyToMatchAreRefused(t *testing.T) {
	rules := rules(t)
	for _, glob := range slices.Concat(ordinaryGlobs, costlyGlobs) {
		for field, job := range jobsWithGlobs(glob) {
			_, err := rules.Resolve(job)
			refused := err != nil && strings.HasPrefix(err.Error(), field) && strings.Contains(err.Error(), "maximum")
			if costly := slices.Contains(costlyGlobs, glob); refused != costly || !costly && err != nil {
				t.Errorf("%s in %s: %v", glob, field, err)
			}
		}
	}
}

func TestRepeatedBracesAreRefusedWithoutExpandingThem(t *testing.T) {
	rules := rules(t)
	costtest.Linear(t, 50, 2*costtest.MiB, func(count int) func() {
		all := jobsWithGlobs(strings.Repeat(strings.Repeat("{a,a}", 10)+"/", count/10) + "file")
		return func() {
			for field, job := range all {
				if _, err := rules.Resolve(job); err == nil || !strings.Contains(err.Error(), "maximum of 32 pairs of braces") {
					t.Errorf("%d pairs in %s: %v", count, field, err)
				}
			}
		}
	})
}

func TestAListOfGlobsIsBoundedAsAWhole(t *testing.T) {
	rules := rules(t)
	for glob, accepted := range map[string]bool{
		"reports/**/*.{xml,json}": true, strings.Repeat("dir/", 100) + "file": true, "{a,b,c}{a,b}": false, "**/*" + strings.Repeat("a", 200): false,
	} {
		if _, err := rules.Resolve(jobsWithGlobs(slices.Repeat([]string{glob}, 256)...)["collect"]); (err == nil) != accepted {
			t.Errorf("256 of %s: %v", glob, err)
		}
	}
}

// FuzzGlob counts allocations, since doublestar makes one for each alternative that it tries.
func FuzzGlob(f *testing.F) {
	for _, glob := range ordinaryGlobs {
		f.Add(glob, uint8(1), "a/b")
	}
	f.Add("{a,a}", uint8(8), "aaaaaaaab")
	f.Add("{[]a],}", uint8(20), "a")
	rules := rules(f)
	f.Fuzz(func(t *testing.T, part string, times uint8, name string) {
		glob := strings.Repeat(part, int(times))
		if _, err := rules.Resolve(jobsWithGlobs(glob)["collect"]); err != nil {
			return
		}
		if tries := testing.AllocsPerRun(1, func() { doublestar.MatchUnvalidated(path.Clean(glob), name) }); tries > 256*32 {
			t.Errorf("%q took %v tries", glob, tries)
		}
	})
}
