package eval

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// Prepared is a sample that is ready to run, or that has failed without running.
type Prepared struct {
	Job jobs.Job
	// Program is the code that was made of the sample, without what its harness adds.
	Program string
	// Failure, if set, says why there is no job.
	Failure string
	// LeftOut says that the harness counts a sample with this Failure as none at all.
	LeftOut bool
	// Response is what the sample's text has besides code, and Stripped says that this was taken away.
	Response Response
	Stripped bool
}

// failureError is the reason for a Failure, as a sentence.
type failureError string

func (e failureError) Error() string { return string(e) }

// leftOutError is the reason for a Failure with LeftOut.
type leftOutError string

func (e leftOutError) Error() string { return string(e) }

// wallPerCPU is how many times slower a sample may run under load than alone.
const wallPerCPU = 4

// MaxSampleBytes is the most that a sample's job may come to as JSON. The rest is for its metadata.
const MaxSampleBytes = jobs.MaxJobBytes - 8<<10

// TooLarge is the Failure of a sample above MaxSampleBytes, for which a server would refuse its whole batch.
var TooLarge = fmt.Sprintf("The sample is larger than the maximum of %d MiB for a job.", jobs.MaxJobBytes>>20)

// Prepare takes the code out of a sample, and returns the job that judges it.
func (p *Problem) Prepare(sample *Sample, options Options) Prepared {
	switch {
	case sample.missing:
		return Prepared{Failure: "The completion is null."}
	case len(sample.Code) > MaxSampleBytes:
		return Prepared{Failure: TooLarge}
	case p.anyLanguage:
		inLanguage, answer := *p, sample.Code[findThinking(p.language, sample.Code, options.PromptOpensThinking).end:]
		inLanguage.language = cmp.Or(canonicalLanguage(sample.language), sample.language, guessLanguage(answer), p.language)
		p = &inLanguage
	}
	code := cutAtEndOfText(p.language, sample.Code)
	prepared := Prepared{Response: p.readResponse(code, options.PromptOpensThinking), Stripped: options.StripFences || sample.chat}
	given := code
	if prepared.Stripped {
		if prepared.Response.Unfinished {
			prepared.Failure = "The thinking never ends, so there is no answer."
			return prepared
		}
		code = p.unfence(prepared.Response.Answer)
	}
	var err error
	if p.program != nil {
		code, err = p.program(code, sample.whole, code != given)
	} else if !sample.whole {
		code = p.complete(code)
	}
	if err != nil {
		prepared.Failure, prepared.LeftOut = err.Error(), errors.As(err, new(leftOutError))
		return prepared
	}
	prepared.Program, prepared.Job = code, p.jobOf(code, options)
	prepared.Job.Files = sample.files
	return prepared
}

func (p *Problem) jobOf(program string, options Options) jobs.Job {
	job := p.job(program, p.testsBlob)
	job.Name, job.Env, job.Output = p.ID, p.env, jobs.OutputFailed
	job.Language, job.Image = cmp.Or(job.Language, p.language), cmp.Or(options.Image, job.Image)
	job.Limits.MemoryMB = cmp.Or(options.MemoryMB, job.Limits.MemoryMB)
	job.Limits.WallSeconds = jobs.Amount(options.TimeoutSeconds)
	if job.Limits.WallSeconds == 0 {
		job.Limits.CPUSeconds, job.Limits.WallSeconds = p.cpuSeconds, wallPerCPU*p.cpuSeconds
	}
	if job.Cases != nil && !options.PartialCredit && job.Groups == nil {
		job.FailFast = new(true)
	}
	if job.Language == "python" && job.Tests != nil && !bytes.Contains(job.Code.Data, []byte(explainAsserts)) {
		job.Code.Data = append(job.Code.Data, explainAsserts...)
	}
	return job
}

// Identity returns JSON that changes with anything that could change the job's verdict. It leaves out what only
// speeds a job up or explains it, so it is the same as in releases that lacked those.
func Identity(job jobs.Job) ([]byte, error) {
	job.CaseProcess, job.Code = "", &jobs.Content{Data: bytes.Replace(job.Code.Data, []byte(explainAsserts), nil, 1)}
	return json.Marshal(job, json.Deterministic(true))
}
