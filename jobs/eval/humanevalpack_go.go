package eval

import (
	"go/parser"
	"go/token"
	"path"
	"strconv"
	"strings"
)

const goTestSetup = `package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)
`

// goHelpers are the packages that a Go sample may use without importing them.
var goHelpers = []string{"bytes", "crypto/md5", "fmt", "math", "math/rand", "regexp", "sort", "strconv", "strings", "time"}

// maxParsedGoBytes bounds a syntax tree, which takes many times the size of its source.
const maxParsedGoBytes = 1 << 20

// prepareGo makes source a file of package main that imports the helpers it
// uses. The harness joins a sample and its tests into one file, where either
// may use the other's imports; here they are two, so an unused import
// becomes a blank import if usedElsewhere. A source that does not parse, or is too large to, is
// left to the compiler.
func prepareGo(source string, usedElsewhere func(name string) bool) string {
	return prepareGoWith(goHelpers, source, usedElsewhere)
}

// prepareGoWith is prepareGo with other helpers.
func prepareGoWith(helpers []string, source string, usedElsewhere func(name string) bool) string {
	if _, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly); err != nil {
		source = "package main\n" + source
	}
	if len(source) > maxParsedGoBytes {
		return source
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil {
		return source
	}
	offset := func(position token.Pos) int { return int(position - file.FileStart) }
	used := map[string]bool{}
	for _, ident := range file.Unresolved {
		used[ident.Name] = true
	}

	imported := map[string]bool{}
	var body strings.Builder
	done := offset(file.Name.End())
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(strings.TrimSuffix(importPath, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		} else if !used[name] && usedElsewhere(name) {
			body.WriteString(source[done:offset(spec.Pos())] + "_ ")
			done = offset(spec.Pos())
		}
		imported[name] = true
	}
	header := "package main"
	for _, helper := range helpers {
		if name := path.Base(helper); used[name] && !imported[name] {
			header += "; import " + strconv.Quote(helper)
		}
	}
	return source[:offset(file.Package)] + header + body.String() + source[done:]
}
