package image

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// Dockerfile returns a Dockerfile that does what the recipe does, for a build in sandboxes, and a walk over its context.
// user is the USER of the image that it starts from.
func (r Recipe) Dockerfile(user string) (text string, context func(layer.Visitor) error, err error) {
	if err := r.check(); err != nil {
		return "", nil, err
	}
	paths := slices.Sorted(maps.Keys(r.Files))
	if r.From == "" || strings.ContainsAny(r.From, " \t$") || strings.ContainsAny(strings.Join(slices.Concat([]string{r.From, user}, r.Env, paths), ""), "\r\n") {
		return "", nil, invalid("a recipe for the fleet starts from an image, and has no line break in a variable or a path")
	}
	lines := []string{"FROM " + r.From}
	for _, setting := range r.Env {
		name, value, _ := strings.Cut(setting, "=")
		lines = append(lines, "ENV "+quoted(name)+"="+quoted(value))
	}
	lines = append(lines, "ARG "+strings.Join(recipeEnv, " "))
	if user != "" {
		lines = append(lines, "USER 0:0")
	}
	run := func(script string, args ...string) {
		lines = append(lines, instruction("RUN", append([]string{"/bin/sh", "-ec", script, "sh"}, args...)...))
	}
	for _, step := range r.installs() {
		run(step.script, step.packages...)
	}
	for i, path := range paths {
		lines = append(lines, instruction("COPY", strconv.Itoa(i), quoted(path)))
	}
	for _, script := range r.Run {
		run(script)
	}
	if len(r.installs())+len(r.Run) > 0 {
		run(`for dir; do rm -rf "$dir"/* "$dir"/.[!.]* "$dir"/..?*; done`, wire.TempDir)
	}
	if user != "" {
		lines = append(lines, "USER "+quoted(user))
	}
	return strings.Join(lines, "\n") + "\n", func(visit layer.Visitor) error {
		for i, path := range paths {
			header := &tar.Header{Name: strconv.Itoa(i), Mode: 0o644, Size: int64(len(r.Files[path])), ModTime: fixedTime}
			if err := visit(header, strings.NewReader(r.Files[path])); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// quoted returns a word of a Dockerfile that stands for text, with no variable in it.
func quoted(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(text) + `"`
}

func instruction(name string, words ...string) string {
	list, _ := json.Marshal(words) // Strings always encode.
	return fmt.Sprintf("%s %s", name, list)
}
