package admit

import (
	"context"
	"fmt"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

const (
	// maxCasesBytes bounds the distinct blobs of cases that one submission names, once unpacked.
	maxCasesBytes = 8 << 30
	// maxRememberedReferences keeps each entry of validCases small.
	maxRememberedReferences = 64
)

// casesUse identifies one check of a blob of cases. What is valid depends on whether the job has an entry point, and on its groups.
type casesUse struct {
	tenant     int32
	digest     string
	entryPoint bool
	// groups is a digest of their names.
	groups string
}

// validCases caches, for each valid blob of cases, the blobs that its cases name. Cases that many submissions
// share are then read once. blobs.commit checks that the blobs still exist.
var validCases, _ = lru.New[casesUse, []reference](4096)

// checkCasesBlob checks the job's blob of cases, and remembers it and the blobs that they name.
func (b *blobs) checkCasesBlob(ctx context.Context, place string, job *jobs.Job) error {
	var names []byte
	for _, group := range job.Groups {
		names = strconv.AppendQuote(names, group.Name)
	}
	use := casesUse{b.tenant, job.Cases.Blob, job.EntryPoint != "", jobs.Digest(names)}
	if b.checkedCases[use] {
		return nil
	}
	references, valid := validCases.Get(use)
	if !valid {
		if b.casesBytes > maxCasesBytes {
			return tooLarge(place+".cases", "takes the batch's blobs of cases past the maximum of %d GiB; split the batch", maxCasesBytes>>30)
		}
		err := b.read(ctx, "cases", use.digest, func(data []byte) (err error) {
			references, err = b.checkCases(ctx, job, data)
			return err
		})
		if err != nil {
			return err
		}
		if len(references) <= maxRememberedReferences {
			validCases.Add(use, references)
		}
	}
	b.checkedCases[use] = true
	b.addReference(reference{use.digest, place, "cases"})
	for _, ref := range references {
		b.addReference(reference{ref.digest, place, ref.field})
	}
	return nil
}

// checkCases decodes one case at a time, and returns the blobs that they name.
func (b *blobs) checkCases(ctx context.Context, job *jobs.Job, blob []byte) (references []reference, err error) {
	count, entries, groupSizes := 0, 0, map[string]int{}
	for data, err := range records.EachCase(blob, &b.casesBytes) {
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		field := fmt.Sprintf("cases[%d]", count)
		c, err := decodeCase(job, data)
		if err != nil {
			return nil, jobs.Within(field, err)
		}
		count++
		groupSizes[c.Group]++
		entries += len(c.Args) + len(c.Call)
		if entries > jobs.MaxItems {
			return nil, &jobs.FieldError{Field: "cases", Problem: fmt.Sprintf("have more than the maximum of %d arguments in all; split the job", jobs.MaxItems)}
		}
		for name, content := range (&jobs.Job{Stdin: c.Stdin, ExpectedStdout: c.ExpectedStdout}).Contents() {
			if content.Blob != "" {
				references = append(references, reference{digest: content.Blob, field: field + "." + name})
			}
		}
	}
	if count == 0 {
		return nil, job.CheckCases(nil)
	}
	return references, job.CheckGroupSizes(groupSizes)
}

// decodeCase returns a case that suits the job. The field of its error is within the case.
func decodeCase(job *jobs.Job, data []byte) (jobs.Case, error) {
	var c jobs.Case
	if err := jobs.Decode(data, &c); err != nil {
		return c, err
	}
	return c, job.CheckCase(c)
}
