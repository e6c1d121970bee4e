package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"example.com/kiln/jobs"
)

// testData collects the tests of a Kattis package, which lie in a tree of groups.
type testData struct {
	*kattis
	scoring bool

	cases  []jobs.Case
	groups []jobs.Group
	// flags are the validator's, which must be the same for every test.
	flags []string
}

// groupSettings is a group's file. A group starts with the settings of the one that it is in.
type groupSettings struct {
	Flags any `yaml:"output_validator_flags"`
	Args  any `yaml:"output_validator_args"`
	// The legacy format scores each test, and takes their sum or their least.
	AcceptScore *float64 `yaml:"accept_score"`
	GraderFlags string   `yaml:"grader_flags"`
	// Later ones score the group.
	MaxScore    *float64 `yaml:"max_score"`
	Aggregation string   `yaml:"score_aggregation"`
}

func (s groupSettings) flags() (words []string) {
	for _, setting := range []any{s.Flags, s.Args} {
		if list, isList := setting.([]any); isList {
			for _, word := range list {
				words = append(words, fmt.Sprint(word))
			}
		} else if setting != nil {
			words = append(words, strings.Fields(fmt.Sprint(setting))...)
		}
	}
	return words
}

// maxGroupDepth stops a link that leads in a circle.
const maxGroupDepth = 8

func (d *testData) readGroup(dir string, settings groupSettings) error {
	if strings.Count(dir, "/") > maxGroupDepth {
		return fmt.Errorf("%s: groups are nested deeper than the maximum of %d", dir, maxGroupDepth)
	}
	if settings.AcceptScore != nil {
		settings.AcceptScore = new(*settings.AcceptScore) // Decoding would change the outer group's.
	}
	settings.MaxScore, settings.Aggregation = nil, ""
	entries, err := fs.ReadDir(d.files, dir)
	if err := cmp.Or(err, d.readYAML(path.Join(dir, "testdata.yaml"), &settings), d.readYAML(path.Join(dir, "test_group.yaml"), &settings)); err != nil {
		return err
	}
	group, count := strings.TrimPrefix(dir, "data/"), 0
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(d.files, name)
		switch {
		case err != nil:
		case strings.HasPrefix(entry.Name(), "."), dir == "data" && entry.Name() != "sample" && entry.Name() != "secret":
		case info.IsDir() && strings.HasSuffix(name, ".files"):
			err = fmt.Errorf("%s: kiln cannot give a test files of its own", name)
		case info.IsDir():
			err = d.readGroup(name, settings)
		case strings.HasSuffix(name, ".in"):
			count++
			err = d.readTest(strings.TrimSuffix(name, ".in"), group, settings)
		}
		if err != nil {
			return err
		}
	}
	if d.scoring && count > 0 && strings.HasPrefix(group, "secret") {
		d.groups = append(d.groups, settings.group(group, count))
	}
	return nil
}

func (s groupSettings) group(name string, tests int) jobs.Group {
	if s.MaxScore != nil {
		return jobs.Group{Name: name, Weight: s.MaxScore, PerCase: s.Aggregation == "sum" || s.Aggregation == "" && name == "secret"}
	}
	each := *cmp.Or(s.AcceptScore, new(1.0))
	if slices.Contains(strings.Fields(s.GraderFlags), "min") {
		return jobs.Group{Name: name, Weight: &each}
	}
	return jobs.Group{Name: name, Weight: new(each * float64(tests)), PerCase: true}
}

func (d *testData) readTest(stem, group string, settings groupSettings) error {
	if len(d.cases) > 0 && !slices.Equal(d.flags, settings.flags()) {
		return errors.New("the validator's flags differ between groups, and kiln has one set for all")
	}
	if len(d.cases) == jobs.MaxCases {
		return fmt.Errorf("it has more than the maximum of %d tests", jobs.MaxCases)
	}
	d.flags = settings.flags()
	input, err := d.readFile(stem + ".in")
	if err != nil {
		return err
	}
	answer, err := d.readFile(stem + ".ans")
	c := jobs.Case{Name: strings.TrimPrefix(stem, "data/"), Stdin: &jobs.Content{Data: input}, ExpectedStdout: &jobs.Content{Data: answer}}
	if d.scoring && strings.HasPrefix(group, "secret") {
		c.Group = group
	}
	d.cases = append(d.cases, c)
	return err
}
