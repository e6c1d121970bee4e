package judge0

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/api/dropin"
	"example.com/kiln/jobs"
)

// faults is Judge0's answer to an invalid submission: messages by field.
type faults map[string][]string

func (f faults) addIf(wrong bool, field, message string) {
	if wrong {
		f[field] = append(f[field], message)
	}
}

// submission is a request's body. As in Judge0, unknown fields are ignored.
type submission struct {
	options
	unsupported
	SourceCode      *text `json:"source_code"`
	Stdin           *text `json:"stdin"`
	ExpectedOutput  *text `json:"expected_output"`
	AdditionalFiles text  `json:"additional_files"`
}

// metadata marks a job as a submission.
type metadata struct {
	Judge0 *options `json:"judge0"`
}

// translate turns a submission into a job, or says all that is wrong with it.
func (h *handler) translate(b body, encoded bool) (jobs.Job, faults) {
	s, found := submission{options: defaults}, faults{}
	if err := b.decode(&s); err != nil {
		return jobs.Job{}, faultsOf(err)
	}
	s.check(found)
	content := func(field string, value *text, encoded bool) *jobs.Content {
		if value == nil {
			return nil
		}
		if !encoded {
			return jobs.Text(string(*value))
		}
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(string(*value), "=\r\n "))
		found.addIf(err != nil, field, "is not valid base64")
		return &jobs.Content{Data: data}
	}
	job := jobs.Job{
		Name: "judge0", Limits: s.limits(found),
		Code:           content("source_code", s.SourceCode, encoded),
		Stdin:          content("stdin", s.Stdin, encoded),
		ExpectedStdout: content("expected_output", s.ExpectedOutput, encoded),
	}
	var err error
	if job.Args, err = splitArguments(string(s.CommandLineArguments)); err != nil {
		found.addIf(true, "command_line_arguments", err.Error())
	}
	if s.AdditionalFiles != "" {
		if job.Files, err = unzip(content("additional_files", &s.AdditionalFiles, true).Data); err != nil {
			found.addIf(true, "additional_files", err.Error())
		}
	}
	found.addIf(len(s.CallbackURL) > maxURLBytes, "callback_url", fmt.Sprintf("is too long (maximum is %d characters)", maxURLBytes))
	if s.CallbackURL != "" {
		job.Webhook = &jobs.Webhook{URL: s.CallbackURL}
	}
	h.setProgram(&job, s, slices.Sorted(maps.Keys(job.Files)), found)
	if len(found) > 0 {
		return jobs.Job{}, found
	}
	job.Metadata, _ = json.Marshal(metadata{&s.options}, jsontext.AllowInvalidUTF8(true)) // Its numbers are finite.
	return job, nil
}

func (h *handler) setProgram(job *jobs.Job, s submission, files []string, found faults) {
	language, known := findLanguage(h.languages, float64(s.LanguageID))
	hasSource := s.SourceCode != nil && strings.TrimSpace(string(*s.SourceCode)) != ""
	found.addIf(!hasSource && language.ID != multiFile, "source_code", "can't be blank")
	job.Language, job.Env = language.kiln, s.env(language, found)
	switch {
	case s.LanguageID == 0:
		found.addIf(true, "language_id", "can't be blank")
	case !known:
		found.addIf(true, "language_id", fmt.Sprintf("language with id %v doesn't exist", s.LanguageID))
	case language.ID == multiFile:
		script := slices.IndexFunc(files, func(name string) bool { return name == "run" || name == "run.sh" })
		found.addIf(hasSource, "source_code", "must be blank")
		found.addIf(script < 0, "additional_files", "must hold a script named run or run.sh")
		found.addIf(slices.Contains(files, "compile") || slices.Contains(files, "compile.sh"), "additional_files",
			"a compile script is not supported; use the language's own id, or build in the run script")
		if script >= 0 {
			job.Code, job.Command = nil, []string{"bash", files[script]}
		}
	default:
		recipe, _ := h.Gate.Languages.Find(language.kiln) // It is available.
		for _, name := range files {
			_, taken := recipe.Sources[name]
			found.addIf(taken, "additional_files", "cannot hold "+name+", which is where source_code goes")
		}
		dropin.Apply(job, settings[language.ID]...)
	}
}

// fieldNames gives Judge0's name for each field of a job that admission may refuse.
var fieldNames = map[string]string{
	"limits.cpu_seconds": "cpu_time_limit", "limits.wall_seconds": "wall_time_limit", "limits.memory_mb": "memory_limit",
	"limits.pids": "max_processes_and_or_threads", "limits.output_bytes": "max_file_size",
	"files": "additional_files", "args": "command_line_arguments", "env": "compiler_options", "code": "source_code", "language": "language_id",
	"webhook": "callback_url",
}

// faultsOf translates a *jobs.FieldError, or admission's *jobs.Problem, into Judge0's form.
func faultsOf(err error) faults {
	field, message := "", err.Error()
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		field = problem.Field
	} else if wrong, ok := errors.AsType[*jobs.FieldError](err); ok {
		field, message = wrong.Field, wrong.Problem
	}
	if at := strings.IndexAny(field, ".["); at >= 0 && field[:at] != "limits" {
		field = field[:at]
	}
	return faults{cmp.Or(fieldNames[field], field, "submission"): {message}}
}
