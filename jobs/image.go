package jobs

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// Image is an image that the whole fleet can run.
type Image struct {
	Name    string    `json:"name"`
	Digest  string    `json:"digest,omitzero" doc:"Absent for an image of the workers' own, since each worker has its own."`
	Source  string    `json:"source" doc:"What it was made from."`
	Size    int64     `json:"size,omitzero" doc:"The bytes of its layers, some of which other images may share."`
	Created time.Time `json:"created,omitzero"`
	Shared  bool      `json:"shared,omitzero" doc:"Whether every tenant may use it."`
	ImageConfig
}

// ImageConfig is what an image says of how to run it. Only Env applies to jobs by itself.
type ImageConfig struct {
	Env     []string `json:"env,omitempty"`
	User    string   `json:"user,omitzero" doc:"Its USER. A job runs as that only if it asks to."`
	Workdir string   `json:"workdir,omitzero" doc:"Its WORKDIR. A job starts there only if it asks to."`
	Shell   []string `json:"shell,omitempty"`
}

// Build makes an image, from either a Dockerfile or layers. It runs as a job, whose stdout is its log.
type Build struct {
	Name string `json:"name" doc:"What jobs will call the image. It replaces any that has the name."`

	Dockerfile     string            `json:"dockerfile,omitzero" doc:"The Dockerfile's text."`
	Context        []Content         `json:"context,omitzero" doc:"The files that it may copy: a tar, perhaps compressed, in as many parts as its size needs."`
	Args           map[string]string `json:"args,omitzero" doc:"Values for ARG."`
	Target         string            `json:"target,omitzero" doc:"The stage to build, if not the last."`
	IgnoreMetadata bool              `json:"ignore_metadata,omitzero" doc:"Skip CMD, ENTRYPOINT, EXPOSE, HEALTHCHECK, LABEL, MAINTAINER, STOPSIGNAL and VOLUME, in place of refusing them."`
	NoCache        bool              `json:"no_cache,omitzero" doc:"Run every instruction again."`

	Layers [][]Content `json:"layers,omitzero" doc:"In place of a Dockerfile: OCI layers, lowest first, each in parts as the context is."`
	Config ImageConfig `json:"config,omitzero" doc:"With layers, what the image says of how to run it."`

	Shared    bool      `json:"shared,omitzero" doc:"Let every tenant use the image. This needs an admin key of the default tenant."`
	Limits    Limits    `json:"limits,omitzero" doc:"They apply to each RUN, and total_seconds to the whole build."`
	Network   *Network  `json:"network,omitzero" doc:"What RUN and ADD may reach. The default is all that the tenant may."`
	Isolation Isolation `json:"isolation,omitzero" enum:"docker,gvisor,firecracker"`
	Priority  Priority  `json:"priority,omitzero" enum:"low,normal,high"`
	Webhook   *Webhook  `json:"webhook,omitzero"`
}

// RegistryLogin is a tenant's credentials for a registry.
type RegistryLogin struct {
	Registry string    `json:"registry,omitzero" readOnly:"true"`
	Username string    `json:"username"`
	Password string    `json:"password,omitzero" writeOnly:"true" doc:"A password or a token. It is encrypted at rest, and never returned."`
	Created  time.Time `json:"created,omitzero" readOnly:"true"`
}

const (
	// MaxDockerfileBytes bounds Build.Dockerfile.
	MaxDockerfileBytes = 4 << 20
	maxBuildParts      = 4096
	maxBuildLayers     = 256
)

// buildDefaults are the limits of a build that differ from a job's.
var buildDefaults = Limits{WallSeconds: 1800, TotalSeconds: 3600, DiskMB: 8192, Pids: 1024}

// ResolveBuild checks a build, and returns the job that it runs as. runs says whether it has a RUN, which needs root and a disk.
func (r Rules) ResolveBuild(build Build, runs bool) (Job, error) {
	if err := build.check(); err != nil {
		return Job{}, err
	}
	most, limits := r.Maximums.Over(DefaultMaximums), build.Limits
	limits.WallSeconds = cmp.Or(limits.WallSeconds, min(buildDefaults.WallSeconds, most.WallSeconds))
	limits.TotalSeconds = cmp.Or(limits.TotalSeconds, min(max(buildDefaults.TotalSeconds, limits.WallSeconds), most.TotalSeconds))
	limits.DiskMB = cmp.Or(limits.DiskMB, min(buildDefaults.DiskMB, most.DiskMB))
	limits.Pids = cmp.Or(limits.Pids, min(buildDefaults.Pids, most.Pids))
	job := Job{Name: "build " + build.Name, Limits: limits, Network: build.Network, Isolation: build.Isolation, Priority: build.Priority, Webhook: build.Webhook}
	if runs {
		job.User, job.Writable = UserRoot, []string{"/"}
	}
	return r.resolveWithoutProgram(job)
}

func (b *Build) check() error {
	parts := len(b.Context)
	for _, layer := range b.Layers {
		parts += len(layer)
	}
	switch {
	case !IsImageName(b.Name):
		return fieldError("name", "%s is not the name of an image: use up to 128 lower-case letters, digits, '.', '_' and '-'", quote(b.Name))
	case b.Dockerfile == "" && len(b.Layers) == 0:
		return fieldError("dockerfile", "is missing; give it, or layers")
	case b.Dockerfile != "" && (b.Layers != nil || b.Config.Env != nil || b.Config.Shell != nil || b.Config.User+b.Config.Workdir != ""):
		return fieldError("dockerfile", "cannot go with layers or config; give one")
	case b.Dockerfile == "" && (b.Context != nil || b.Args != nil || b.Target != ""):
		return fieldError("layers", "cannot go with context, args or target, which belong to a Dockerfile")
	case len(b.Layers) > maxBuildLayers:
		return fieldError("layers", "are more than the maximum of %d", maxBuildLayers)
	case parts > maxBuildParts:
		return fieldError("", "the build has more than the maximum of %d parts; make them larger", maxBuildParts)
	}
	for i, setting := range b.Config.Env {
		if name, _, found := strings.Cut(setting, "="); !found || name == "" {
			return fieldError(element("config.env", i), "is not NAME=value")
		}
	}
	return cmp.Or(checkEnv("args", b.Args), checkArgv("config.env", b.Config.Env),
		checkArgv("config", append([]string{b.Config.User, b.Config.Workdir}, b.Config.Shell...)))
}

var imageNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,127}$`)

// IsImageName says whether name can be the name of an image.
func IsImageName(name string) bool { return imageNamePattern.MatchString(name) }

// referencePattern is the rough form of a name with a digest, or of an OCI reference. A server reads those exactly.
var referencePattern = regexp.MustCompile(`^[A-Za-z0-9\[][A-Za-z0-9._\-\]:]{0,254}[/:@][A-Za-z0-9._/:@-]{1,512}$`)

// CheckImage returns a *FieldError unless image has the form of a name or of an OCI reference.
func CheckImage(image string) error {
	if !IsImageName(image) && !referencePattern.MatchString(image) {
		return fieldError("image", "%s is neither the name of an image nor an OCI reference; register one with `kiln image add`", quote(image))
	}
	return nil
}

// sameImage says whether a step's image is left out, or is its sandbox's with or without the digest that admission added.
func sameImage(requested, actual string) bool {
	return !differs(requested, actual) || strings.HasPrefix(actual, requested+"@")
}
