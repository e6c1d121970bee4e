package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/kiln/jobs"
)

// PackageFile is the file by which a directory is a problem package in Kattis's format.
const PackageFile = "problem.yaml"

// kattis is a problem package, in the legacy format or a later one.
type kattis struct {
	files fs.FS
	// bytesLeft bounds all that is read of it.
	bytesLeft int64

	Type           any    `yaml:"type"`
	Validation     string `yaml:"validation"`
	ValidatorFlags string `yaml:"validator_flags"`
	Limits         struct {
		Seconds  float64 `yaml:"time_limit"`
		MemoryMB float64 `yaml:"memory"`
	} `yaml:"limits"`
}

const (
	// kattisSeconds is for a package with no time limit. Kattis would derive one from the accepted submissions.
	kattisSeconds   = 5
	maxPackageBytes = 200 << 20
)

// ParsePackage is ParseProblem for a Kattis problem package, whose id is the name of its directory.
func ParsePackage(files fs.FS, id string, options Options, wanted func(*Problem) bool) (*Problem, error) {
	p := &Problem{ID: id, Set: "Kattis", language: "python"}
	if !wanted(p) {
		return p, nil
	}
	r := &kattis{files: files, bytesLeft: maxPackageBytes}
	err := r.readYAML(PackageFile, r)
	if err == nil {
		err = p.fill(r, options)
	}
	return p, err
}

func (r *kattis) readFile(name string) ([]byte, error) {
	info, err := fs.Stat(r.files, name)
	if err != nil {
		return nil, err
	}
	if r.bytesLeft -= info.Size(); r.bytesLeft < 0 || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is no regular file, or takes the package past the maximum of %d MiB", name, maxPackageBytes>>20)
	}
	return fs.ReadFile(r.files, name)
}

// readYAML leaves v as it is if there is no such file.
func (r *kattis) readYAML(name string, v any) error {
	data, err := r.readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return withField(name, cmp.Or(err, yaml.Unmarshal(data, v)))
}

func (r *kattis) has(name string) bool {
	_, err := fs.Stat(r.files, name)
	return err == nil
}

func (r *kattis) read(p *Problem, _ Options) ([]byte, error) {
	kind := fmt.Sprint(r.Type, " ", r.Validation)
	for feature, used := range map[string]bool{
		"multi-pass": strings.Contains(kind, "multi-pass"), "submit-answer": strings.Contains(kind, "submit-answer"),
		"a validator that gives scores": slices.Contains(strings.Fields(r.Validation), "score"), "graders": r.has("graders"), "include": r.has("include"),
	} {
		if used {
			return nil, fmt.Errorf("the package uses %s, which kiln cannot judge", feature)
		}
	}
	data := testData{kattis: r, scoring: strings.Contains(kind, "scoring")}
	if err := data.readGroup("data", groupSettings{}); err != nil {
		return nil, err
	}
	blob, limits, err := encodeCases(data.cases)
	if err != nil {
		return nil, err
	}
	template := jobs.Job{Groups: data.groups, Limits: limits}
	template.Limits.MemoryMB = lessOverhead(contestMemory(r.Limits.MemoryMB))
	if err := r.readValidator(p, &template, strings.Contains(kind, "interactive"), append(strings.Fields(r.ValidatorFlags), data.flags...)); err != nil {
		return nil, err
	}
	if err := r.readYAML(".timelimit", &r.Limits.Seconds); err != nil {
		return nil, err
	}
	p.anyLanguage, p.readsStdin, p.cpuSeconds = true, true, jobs.Amount(cmp.Or(r.Limits.Seconds, kattisSeconds))
	p.job = func(program, testsBlob string) jobs.Job {
		return casesJob(program, testsBlob, jobs.Limits{}).Over(template)
	}
	return blob, nil
}

// lessOverhead takes off about what a sandbox adds to memory_mb for its own overhead, since a
// program may use what the sandbox leaves of that. Kattis's limit is one that no program can fill.
func lessOverhead(limit jobs.Count) jobs.Count { return max(limit-limit/128-8, 0) }

// readValidator gives job the package's output validator, or the rules of Kattis's default one.
func (r *kattis) readValidator(p *Problem, job *jobs.Job, interactive bool, flags []string) error {
	var places []string
	if strings.Contains(r.Validation, "custom") {
		places, _ = fs.Glob(r.files, "output_validators/[^.]*") // The pattern is valid.
	}
	if r.has("output_validator") {
		places = []string{"output_validator"}
	}
	switch {
	case len(places) == 0 && !interactive && !strings.Contains(r.Validation, "custom"):
		return compareByFlags(job, flags)
	case len(places) != 1:
		return fmt.Errorf("the package has %d output validators, and needs one", len(places))
	}
	program, err := r.readProgram(places[0])
	if err != nil {
		return err
	}
	validator := &jobs.Checker{Language: program.language, Code: p.addBlob([]byte(program.Code)), Protocol: jobs.ProtocolKattis, Args: flags, Files: program.files}
	for name, content := range validator.Files {
		validator.Files[name] = p.addBlob(content.Data)
	}
	if job.Checker = validator; interactive {
		job.Checker, job.Interactor = nil, validator
	}
	return nil
}

var toleranceFlags = map[string]jobs.ToleranceKind{
	"float_tolerance": jobs.ToleranceEither, "float_absolute_tolerance": jobs.ToleranceAbsolute, "float_relative_tolerance": jobs.ToleranceRelative,
}

func compareByFlags(job *jobs.Job, flags []string) error {
	job.Compare, job.IgnoreCase = jobs.CompareTokens, !slices.Contains(flags, "case_sensitive")
	for i, flag := range flags {
		kind, isTolerance := toleranceFlags[flag]
		if !isTolerance {
			continue
		}
		tolerance, err := strconv.ParseFloat(strings.Join(flags[i+1:min(i+2, len(flags))], ""), 64)
		switch {
		case err != nil:
			return fmt.Errorf("the validator's flag %s needs a number", flag)
		case job.Tolerance != nil && *job.Tolerance != tolerance:
			return errors.New("the package has two different tolerances, and kiln can apply only one")
		case job.Tolerance != nil && job.ToleranceKind != kind:
			kind = jobs.ToleranceEither
		}
		job.Tolerance, job.ToleranceKind = &tolerance, kind
	}
	if slices.Contains(flags, "space_change_sensitive") && job.Tolerance == nil {
		job.Compare = jobs.CompareExact
	}
	return nil
}

func (r *kattis) references() ([]Sample, error) {
	return r.readSubmissions(path.Join("submissions", "accepted"))
}
