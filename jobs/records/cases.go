package records

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// ParseCases is jobs.ParseCases for a blob in any form that Read takes. Its error is a *jobs.FieldError.
func ParseCases(blob []byte) ([]jobs.Case, error) { return parseCases(blob, jobs.MaxJobBytes) }

func parseCases(blob []byte, maxGrowth int) ([]jobs.Case, error) {
	if cases, err := jobs.ParseCases(blob); err == nil {
		return cases, nil
	}
	var lines []byte
	for data, err := range eachCase(blob, maxGrowth, new(int64)) {
		if err != nil {
			return nil, err
		}
		compact := jsontext.Value(data).Clone()
		_ = compact.Compact() // It is valid.
		lines = append(append(lines, compact...), '\n')
	}
	return jobs.ParseCases(lines)
}

// EachCase yields the JSON of each case that ParseCases would decode, until the next overwrites it.
// It ends after the first error, which is a *jobs.FieldError. It adds the bytes that it unpacked to total.
func EachCase(blob []byte, total *int64) iter.Seq2[[]byte, error] {
	return eachCase(blob, jobs.MaxJobBytes, total)
}

// eachCase lets unpacking add at most maxGrowth bytes to the blob.
func eachCase(blob []byte, maxGrowth int, total *int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		refuse := func(problem string) { yield(nil, &jobs.FieldError{Field: "cases", Problem: problem}) }
		text, err := asUTF8(bytes.NewReader(blob))
		if err != nil {
			refuse("in the blob, " + err.Error())
			return
		}
		bounded := &io.LimitedReader{R: text, N: int64(len(blob) + maxGrowth)}
		defer func() { *total += int64(len(blob)+maxGrowth) - bounded.N }()
		count := 0
		// Repeated names are found when a case is decoded, which is after its keys have been counted.
		for record, fault := range readText(bounded, maxRecordBytes, jsontext.AllowDuplicateNames(true)) {
			err = fault
			if err != nil {
				break
			}
			if count == jobs.MaxCases {
				refuse(fmt.Sprintf("has more than the maximum of %d; split them over several jobs", jobs.MaxCases))
				return
			}
			count++
			if !yield(record.Data, nil) {
				return
			}
		}
		if bounded.N == 0 {
			refuse(fmt.Sprintf("in the blob, unpacking adds more than %d MiB; upload it unpacked", maxGrowth>>20))
		} else if err != nil {
			refuse("in the blob, " + err.Error())
		}
	}
}
