package runner

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// planWarmStart lets the stage use a paused interpreter if the program could not
// tell it from a new one. For that, the interpreter must have been started with
// the program's own argv, environment and directory.
func (s *stage) planWarmStart(code programCode) error {
	job, values := code.job, code.values
	start := values.language.Warm
	// A paused interpreter runs as the default user, and saves nothing where each run needs a new sandbox that starts cold.
	if start == nil || s.spec.Root || s.spec.Disk {
		return nil
	}
	ownEnv := maps.Clone(job.Env)
	maps.DeleteFunc(ownEnv, func(name, value string) bool {
		shared, listed := start.SharedEnv[name]
		return listed && value == shared
	})
	// An interpreter reads its home directory at start-up, before a set-up or the job's files could fill it. A network adds variables.
	if job.Setup != nil || s.hasEarlierWork() || s.spec.Image.ScratchFiles || hasAbsolutePath(code.files) || job.Workdir != "" || job.Network != nil || setsAny(start.ColdEnv, ownEnv, job.Secrets, s.spec.Image) {
		return nil
	}
	extra := environment(start.Env)
	if job.Archive == nil {
		extra = extra.with(variantFor(values.language, code.sources, code.files))
	}
	limited := values.limitedTo(s.spec)
	env, err := limited.expandMap(extra)
	if err != nil {
		return err
	}
	s.warm = &sandbox.Warm{Support: limited.supportFiles(), Argv: slices.Concat(s.argv, s.args), Env: s.env.with(env).list(), Dir: s.dir}

	// A snapshot is shared by all tenants, so it must contain nothing that is particular to a job.
	if len(job.Args)+len(ownEnv)+len(job.Secrets)+len(job.Writable) == 0 {
		s.spec.Warm = s.warm
	}
	return nil
}

// startCold undoes planWarmStart.
func (s *stage) startCold() { s.warm, s.spec.Warm = nil, nil }

func hasAbsolutePath(files []sandbox.File) bool {
	return slices.ContainsFunc(files, func(file sandbox.File) bool { return path.IsAbs(file.Path) })
}

// setsAny says whether the job or its image sets a variable with one of the prefixes.
func setsAny(prefixes []string, env, secrets map[string]string, image sandbox.Image) bool {
	names := slices.Concat(slices.Collect(maps.Keys(env)), slices.Collect(maps.Keys(secrets)), image.Env)
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// variantFor returns the variables that preload a large package, if the sources mention one. A job
// with modules of its own gets none, because its modules might shadow those that the package imports.
func variantFor(language *jobs.Language, sources, files []sandbox.File) map[string]string {
	if slices.ContainsFunc(files, func(file sandbox.File) bool { return slices.Contains(language.Extensions, path.Ext(file.Path)) }) {
		return nil
	}
	for _, variant := range language.Warm.Variants {
		if slices.ContainsFunc(sources, func(source sandbox.File) bool { return bytes.Contains(source.Data, []byte(variant.Mention)) }) {
			return variant.Env
		}
	}
	return nil
}
