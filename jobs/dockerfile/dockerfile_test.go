package dockerfile

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"FROM a\nCMD x":                                              "line 2: CMD is not supported",
		"FROM a\n\nonbuild RUN x":                                    "line 3: ONBUILD is not supported",
		"FROM a\nRUN --mount=type=cache,target=/x y":                 "RUN --mount is not supported",
		"FROM a\nRUN --network=host y":                               "RUN --network is not supported",
		"FROM a\nCOPY --parents x /":                                 "COPY --parents is not supported",
		"FROM a\nADD git@example.com:a/b.git /b":                     "ADD of a git repository",
		"FROM --platform=linux/s390x a":                              "--platform=linux/s390x is not supported",
		"# syntax=example.com/other\nFROM a":                         `the syntax "example.com/other"`,
		"FROM a\nCOPY --from=b x /\nFROM c AS b":                     "--from=b names no earlier stage",
		"FROM a\nRNU x":                                              "unknown instruction: RNU",
		"FROM $UNSET":                                                "names no image",
		"ARG A=1":                                                    "has no FROM",
		"FROM a\nRUN <<END\nnever closed":                            "unterminated heredoc",
		"ARG A=xx\n" + strings.Repeat("ARG A=$A$A\n", 40) + "FROM a": "longer than the maximum",
		"ARG A=xxxxxxxx\n" + strings.Repeat("ARG A=${A//x/$A}\n", 9) + "FROM a":        "${NAME//PATTERN/TEXT}",
		"ARG é=xxxxxxxx\n" + strings.Repeat("ARG é=${é//x/$é}\n", 9) + "FROM a":        "${NAME//PATTERN/TEXT}",
		"FROM a\nRUN << " + strings.Repeat(strings.Repeat("${a-", 10_000)+"\\\n", 100): "variables in braces",
		"FROM a\nRUN << " + strings.Repeat(strings.Repeat("x", 10_000)+"\\\n#\n", 100): "an instruction that is longer",
		strings.Repeat("ARG"+strings.Repeat(" a=", 1000)+"\n", 6) + "FROM a":           "maximum of 5000 variables",
	} {
		if _, err := Parse(jobs.Build{Dockerfile: text}); !errors.As(err, new(*jobs.FieldError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}

const staged = `ARG BASE=python:3
FROM $BASE AS tools
RUN make
FROM unused AS other
FROM scratch AS files
COPY --from=Tools /a /a
COPY --from=example.com/data:1 /b /b
LABEL a=b
FROM files
`

func TestOnlyTheNeededStagesNameImages(t *testing.T) {
	for target, want := range map[string][]string{"": {"example.com/data:1", "mine"}, "OTHER": {"unused"}} {
		for _, text := range []string{staged, "\ufeff" + strings.ReplaceAll(staged, "\n", "\r\n")} {
			file, err := Parse(jobs.Build{Dockerfile: text, Target: target, Args: map[string]string{"BASE": "mine"}, IgnoreMetadata: true})
			if err != nil || !slices.Equal(file.Images(), want) || file.Runs() != (target == "") {
				t.Errorf("the target %q gave %+v, %v", target, file, err)
			}
		}
	}
}

// FuzzParse checks that any text is either read, or refused with a field error.
func FuzzParse(f *testing.F) {
	f.Add(staged)
	f.Add("# escape=`\nARG A=${B:-x} C=${A/x/y}\nFROM $A\nCOPY <<-E /f\n\t$A\nE\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(jobs.Build{Dockerfile: text, IgnoreMetadata: true})
		if err == nil && !file.Stages[file.Target].Needed || err != nil && !errors.As(err, new(*jobs.FieldError)) {
			t.Errorf("got %+v, %v", file, err)
		}
	})
}
