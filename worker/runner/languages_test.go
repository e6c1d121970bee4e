package runner_test

import (
	"testing"

	"example.com/kiln/jobs"
)

func (e example) gives(w want) example { return example{e.job, w} }

func (e example) prints(stdout string) example {
	return e.gives(want{"status": "ok", "stdout": stdout, "stderr": ""})
}

// with adds files to the job.
func (e example) with(files map[string]string) example {
	e.job.Files = map[string]jobs.Content{}
	for name, text := range files {
		e.job.Files[name] = *jobs.Text(text)
	}
	return e
}

// command runs argv, a JSON list, among files in a language's image.
func command(language, argv string, files map[string]string) example {
	job := program(language, "", `"command": `+argv)
	job.Code = nil
	return example{job: job}.with(files)
}

func testsIn(language string) func(code, tests string, w want) example {
	return func(code, tests string, w want) example {
		return example{withTests(program(language, code, ``), tests), w}
	}
}

func TestEveryLanguagePassesItsProbe(t *testing.T) {
	task(t, bash("", ``)) // This starts the runner.
	probed := map[string]bool{}
	for _, language := range shared.languages.All() {
		if language.Probe.Good == "" || language.Probe.Bad == "" {
			t.Errorf("%s has no probe", language.Name)
		}
		if !probed[language.Image] && !isExtra(language.Image) {
			probed[language.Image] = true
			if err := runnerFor(language.Image).Probe(t.Context(), language.Image); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestImagesHaveOldTimeZonesAndTheUSLocale(t *testing.T) {
	checkAll(t, map[string]example{
		"Python": example{job: python("import datetime, locale, zoneinfo\nlocale.setlocale(locale.LC_ALL, 'en_US.UTF-8')\n"+
			"print(f'{1234:n}', datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo('Asia/Calcutta')).utcoffset())", ``)}.prints("1,234 5:30:00\n"),
		"Bash": example{job: bash(`printf "%'d " 1234; date -d @0 +%Z`, `"env": {"LC_ALL": "en_US.UTF-8", "TZ": "US/Pacific"}`)}.prints("1,234 PST\n"),
		"C++":  cpp("#include <iostream>\nint main() { std::cout.imbue(std::locale(\"en_US.utf8\")); std::cout << 1234; }", ``).prints("1,234"),
	})
}
