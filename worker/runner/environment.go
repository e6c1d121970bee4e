package runner

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// environment holds variables by name.
type environment map[string]string

// baseEnvironment returns the variables that every command has. The image's own replace kiln's defaults.
func baseEnvironment(spec sandbox.Spec) environment {
	cpus := strconv.Itoa(wholeCPUs(spec))
	env := environment{
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"LANG": "C.UTF-8",
		// Clones of a snapshot share a hash seed anyway. Fixing it makes every backend agree.
		"PYTHONHASHSEED": "0",
		// Without these, libraries start a thread for each core of the host.
		"OMP_NUM_THREADS": cpus, "OPENBLAS_NUM_THREADS": cpus, "MKL_NUM_THREADS": cpus,
		"PYTHON_CPU_COUNT": cpus, "GOMAXPROCS": cpus,
	}
	for _, setting := range spec.Image.Env {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	env["HOME"], env["USER"], env["LOGNAME"] = wire.HomeDir, wire.JobUser, wire.JobUser
	env["PATH"] = wire.HomeDir + "/.local/bin:" + env["PATH"]
	return env
}

// with returns a copy in which the variables of each layer replace those before.
func (e environment) with(layers ...map[string]string) environment {
	all := maps.Clone(e)
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// list returns NAME=value settings in order of name.
func (e environment) list() []string {
	settings := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		settings = append(settings, name+"="+e[name])
	}
	return settings
}
