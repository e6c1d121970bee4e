package eval

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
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

// prepareGo makes source a file of package main that imports the helpers it
// uses. The harness joins a sample and its tests into one file, where either
// may use the other's imports; here they are two, so an unused import is
// excused if usedElsewhere. A source that does not parse is left to the compiler.
func prepareGo(source string, usedElsewhere func(name string) bool) string {
	if _, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly); err != nil {
		source = "package main\n" + source
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil {
		return source
	}
	offset := func(position token.Pos) int { return int(position - file.FileStart) }
	uses := func(name string) bool {
		return slices.ContainsFunc(file.Unresolved, func(ident *ast.Ident) bool { return ident.Name == name })
	}

	imported := map[string]bool{}
	for _, spec := range slices.Backward(file.Imports) {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(strings.TrimSuffix(importPath, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		} else if !uses(name) && usedElsewhere(name) {
			source = source[:offset(spec.Pos())] + "_ " + source[offset(spec.Pos()):]
		}
		imported[name] = true
	}
	header := "package main"
	for _, helper := range goHelpers {
		if name := path.Base(helper); uses(name) && !imported[name] {
			header += "; import " + strconv.Quote(helper)
		}
	}
	return source[:offset(file.Package)] + header + source[offset(file.Name.End()):]
}
