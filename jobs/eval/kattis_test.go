package eval

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/kiln/jobs"
)

// jobOfPackage reads a package with one test and the given files, as names and texts.
func jobOfPackage(more ...string) (jobs.Job, error) {
	files := fstest.MapFS{"data/secret/1.in": {Data: []byte("1")}, "data/secret/1.ans": {Data: []byte("1")}}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = &fstest.MapFile{Data: []byte(more[i+1])}
	}
	problem, err := ParsePackage(files, "p", Options{}, func(*Problem) bool { return true })
	if err != nil {
		return jobs.Job{}, err
	}
	return problem.Prepare(&Sample{Code: "print(1)", whole: true}, Options{}).Job, nil
}

func TestKattisPackagesBecomeJobs(t *testing.T) {
	job, err := jobOfPackage(PackageFile, "validator_flags: float_tolerance 1e-3 case_sensitive\nlimits: {memory: 512}")
	if err != nil || job.IgnoreCase || *job.Tolerance != 1e-3 || job.Limits.MemoryMB != 500 || job.Limits.CPUSeconds != kattisSeconds {
		t.Errorf("with flags: %+v, %v", job, err)
	}
	job, err = jobOfPackage(PackageFile, "type: interactive\nlimits: {time_limit: 2}", "output_validator/v/v.cc", "int main() {}", "output_validator/v/v.h", "//")
	if err != nil || job.Interactor.Language != "cpp" || job.Interactor.Files["v.h"].Blob == "" || job.Limits.CPUSeconds != 2 {
		t.Errorf("with an interactor: %+v, %v", job, err)
	}
	job, err = jobOfPackage(PackageFile, "type: scoring", "data/secret/testdata.yaml", "accept_score: 30\ngrader_flags: min")
	if err != nil || len(job.Groups) != 1 || *job.Groups[0].Weight != 30 || job.Groups[0].PerCase {
		t.Errorf("with groups: %+v, %v", job, err)
	}
}

func TestKattisFeaturesThatAreRefused(t *testing.T) {
	for want, files := range map[string][]string{
		"multi-pass":            {PackageFile, "type: [pass-fail, multi-pass]"},
		"graders":               {"graders/g.py", ""},
		"0 output validators":   {PackageFile, "validation: custom"},
		"needs a number":        {PackageFile, "validator_flags: float_tolerance"},
		"differ between groups": {"data/sample/1.in", "", "data/sample/1.ans", "", "data/sample/testdata.yaml", "output_validator_flags: case_sensitive"},
		"2.ans":                 {"data/secret/2.in", ""},
	} {
		if _, err := jobOfPackage(files...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
