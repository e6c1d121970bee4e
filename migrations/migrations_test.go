package migrations

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// firstRolling is the first migration that is written to run beside working nodes.
const firstRolling = "00017"

var (
	comment     = regexp.MustCompile(`(?m)--.*`)
	removal     = regexp.MustCompile(`(?i)\b(drop\s+(table|column|view|function)|rename|set\s+not\s+null|alter\s+column\s+\w+\s+type)\b`)
	lockTimeout = regexp.MustCompile(`(?i)\A\s*set local lock_timeout = '200ms';`)
)

// fault returns the rule of CONTRIBUTING.md that a migration breaks, or "".
func fault(migration string) string {
	sql := comment.ReplaceAllString(migration, "")
	switch {
	case !lockTimeout.MatchString(sql) && !strings.Contains(migration, "+goose NO TRANSACTION"):
		return "it must begin with set local lock_timeout = '200ms'"
	case removal.MatchString(sql) && !strings.Contains(sql, "update schema_compatibility"):
		return "it removes or changes something, so it must raise schema_compatibility.oldest_node"
	}
	return ""
}

func TestMigrationsCanRunBesideWorkingNodes(t *testing.T) {
	const start = "-- +goose Up\nset local lock_timeout = '200ms';\n"
	for _, bad := range []string{"alter table jobs add column a text;", start + "alter table jobs drop column name;"} {
		if fault(bad) == "" {
			t.Errorf("%q passes", bad)
		}
	}
	names, _ := fs.Glob(Files, "*.sql")
	for _, name := range names {
		text, err := Files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if fault := fault(string(text)); name >= firstRolling && fault != "" {
			t.Errorf("%s: %s", name, fault)
		}
	}
}
