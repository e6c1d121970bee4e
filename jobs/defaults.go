package jobs

import (
	"maps"
	"reflect"
	"slices"
)

// Over returns the job with the values of defaults in the fields that it does not set. Limits and the maps (files,
// env, secrets) merge key by key; any other field is taken whole. The result's contents may be replaced without
// changing defaults.
func (j Job) Over(defaults Job) Job {
	defaults = defaults.clone()
	if j.Code != nil || j.Command != nil {
		defaults.Code, defaults.Command = nil, nil
	}
	j.Limits = j.Limits.Over(defaults.Limits)
	j.Files = merged(defaults.Files, j.Files)
	j.Env = merged(defaults.Env, j.Env)
	j.Secrets = merged(defaults.Secrets, j.Secrets)
	fillZeroFields(&j, &defaults)
	return j
}

// clone copies the set-up, and every part of the job that Contents yields a pointer into.
func (j Job) clone() Job {
	j.Code, j.Archive, j.Stdin = clonePointer(j.Code), clonePointer(j.Archive), clonePointer(j.Stdin)
	j.ExpectedStdout, j.Tests, j.Overlay = clonePointer(j.ExpectedStdout), clonePointer(j.Tests), clonePointer(j.Overlay)
	j.Checker, j.Interactor, j.Setup, j.Cases = j.Checker.clone(), j.Interactor.clone(), clonePointer(j.Setup), clonePointer(j.Cases)
	j.Files = maps.Clone(j.Files)
	j.File = clonePointer(j.File)
	if j.File != nil {
		j.File.Content = clonePointer(j.File.Content)
	}
	if j.Cases != nil {
		j.Cases.List = slices.Clone(j.Cases.List)
		for i := range j.Cases.List {
			c := &j.Cases.List[i]
			c.Stdin, c.ExpectedStdout = clonePointer(c.Stdin), clonePointer(c.ExpectedStdout)
		}
	}
	return j
}

func clonePointer[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}

func merged[V any](base, over map[string]V) map[string]V {
	if len(base) == 0 {
		return over
	}
	all := maps.Clone(base)
	maps.Copy(all, over)
	return all
}

func fillZeroFields[T any](target, source *T) {
	to, from := reflect.ValueOf(target).Elem(), reflect.ValueOf(source).Elem()
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
}
