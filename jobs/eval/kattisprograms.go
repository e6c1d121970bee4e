package eval

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// ParseSubmissions reads the submissions of the Kattis package with that id. Each has the fields folder, such as accepted, and file.
func ParseSubmissions(files fs.FS, id string) (samples []Sample, err error) {
	r := &kattis{files: files, bytesLeft: maxPackageBytes}
	folders, err := fs.ReadDir(files, "submissions")
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		more, err := r.readSubmissions(path.Join("submissions", folder.Name()))
		if err != nil {
			return nil, err
		}
		samples = append(samples, more...)
	}
	for i := range samples {
		samples[i].Identify(id)
	}
	return samples, err
}

func (r *kattis) readSubmissions(folder string) (samples []Sample, err error) {
	entries, _ := fs.ReadDir(r.files, folder) // A package need have none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		sample, err := r.readProgram(path.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		sample.Record, err = json.Marshal(map[string]string{"folder": path.Base(folder), "file": entry.Name()}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

var (
	python2 = regexp.MustCompile(`^#!.*python2`)
	hasMain = regexp.MustCompile(`(?m)\b[mM]ain\s*\(|^main\b|__main__`)
)

// languageOfFile returns the language of a source, or "". Kattis takes .pl for Prolog.
func languageOfFile(name string, code []byte) string {
	extension := path.Ext(name)
	switch {
	case extension == ".pl":
		return "prolog"
	case extension == ".py" && python2.Match(code):
		return "python2"
	case extension == ".C" || extension == ".c++":
		return "cpp"
	}
	for _, language := range builtInLanguages().All() {
		if slices.Contains(language.Extensions, extension) {
			return language.Name
		}
	}
	return ""
}

// readProgram reads a source file, or a directory that has a program's files. Of several sources, the one with main is the code.
func (r *kattis) readProgram(place string) (Sample, error) {
	files := map[string]jobs.Content{}
	err := fs.WalkDir(r.files, place, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := r.readFile(name)
		if name = strings.TrimPrefix(name, place+"/"); name == place {
			name = path.Base(name)
		}
		files[name] = jobs.Content{Data: data}
		return err
	})
	if err != nil {
		return Sample{}, err
	}
	sources := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return languageOfFile(name, files[name].Data) == "" })
	if len(sources) == 0 {
		return Sample{}, fmt.Errorf("%s is in no language that kiln has", place)
	}
	main := sources[max(0, slices.IndexFunc(sources, func(name string) bool { return hasMain.Match(files[name].Data) }))]
	sample := Sample{Code: string(files[main].Data), whole: true, language: languageOfFile(main, files[main].Data)}
	// The other files stay where they are in relation to the code.
	for name, content := range files {
		if beside, ok := strings.CutPrefix(name, strings.TrimSuffix(main, path.Base(main))); ok && name != main {
			if sample.files == nil {
				sample.files = map[string]jobs.Content{}
			}
			sample.files[beside] = content
		}
	}
	return sample, nil
}
