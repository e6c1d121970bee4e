package main

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

const module = "example.com/kiln/"

// surveyGoAPI lists all that package jobs, package client and the packages beneath client export.
func surveyGoAPI(t *testing.T, s surface) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", module+"jobs", module+"client/...")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output() // As kilntest builds, so it is all compiled already.
	compiled := map[string]string{}
	for line := range strings.Lines(string(must(list.Output()))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	survey := goSurvey{surface: s, seen: map[types.Object]bool{}}
	for path := range compiled {
		if path != module+"jobs" && !strings.HasPrefix(path+"/", module+"client/") {
			continue
		}
		scope := must(packages.Import(path)).Scope()
		for _, name := range scope.Names() {
			survey.object(scope.Lookup(name))
		}
	}
}

type goSurvey struct {
	surface
	seen map[types.Object]bool
}

func (g goSurvey) object(object types.Object) {
	if object == nil || !object.Exported() || g.seen[object] {
		return
	}
	g.seen[object] = true
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		g.add("%s = %s", name, object.Val())
	case *types.TypeName:
		g.add("%s", name)
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				g.add("%s.%s %s", name, method.Obj().Name(), g.spell(method.Type()))
			}
		}
		fields, ok := object.Type().Underlying().(*types.Struct)
		for i := 0; ok && i < fields.NumFields(); i++ {
			if field := fields.Field(i); field.Exported() {
				inJSON, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
				g.add("%s.%s %s", name, field.Name(), strings.TrimSpace(g.spell(field.Type())+" "+inJSON))
			}
		}
	default:
		g.add("%s %s", name, g.spell(object.Type()))
	}
}

// spell writes a type without the names of its parameters, and surveys the types of kiln's in it.
func (g goSurvey) spell(of types.Type) string {
	switch of := of.(type) {
	case *types.Signature:
		list := func(values *types.Tuple) string {
			var each []string
			for value := range values.Variables() {
				each = append(each, g.spell(value.Type()))
			}
			return strings.Join(each, ", ")
		}
		parameters := list(of.Params())
		if of.Variadic() {
			parameters += "..."
		}
		return "func(" + parameters + ") (" + list(of.Results()) + ")"
	case *types.Named:
		if owner := of.Obj().Pkg(); owner != nil && strings.HasPrefix(owner.Path(), module) {
			g.object(of.Obj())
		}
		for argument := range of.TypeArgs().Types() {
			g.spell(argument)
		}
	case interface{ Elem() types.Type }:
		g.spell(of.Elem())
	}
	return types.TypeString(of, (*types.Package).Name)
}

func surveyPythonClient(t *testing.T, s surface) {
	cmd := exec.CommandContext(t.Context(), pythonTool(t), "-B", "testdata/surface/list_python.py")
	cmd.Env, cmd.Stderr = append(os.Environ(), "PYTHONPATH=../../client/python/src"), t.Output()
	for line := range strings.Lines(string(must(cmd.Output()))) {
		s.add("%s", strings.TrimSpace(line))
	}
}
