package image

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Recipe says how to build an image. Its parts are applied in the order of its fields.
type Recipe struct {
	// Debian is the code name of a release to start from. From is an image to
	// start from instead. Exactly one of the two is set.
	Debian string `json:"debian,omitempty" yaml:"debian"`
	From   string `json:"from,omitempty"   yaml:"from"`
	// Env holds NAME=value settings, for the build and for jobs.
	Env []string `json:"env,omitempty" yaml:"env"`
	// Apt, Pip and Npm list packages as those tools name them. Npm's are installed globally.
	Apt []string `json:"apt,omitempty" yaml:"apt"`
	Pip []string `json:"pip,omitempty" yaml:"pip"`
	Npm []string `json:"npm,omitempty" yaml:"npm"`
	// Files maps absolute paths to their text.
	Files map[string]string `json:"files,omitempty" yaml:"files"`
	// Run holds scripts for `sh -e`, run in the image as root. What they leave
	// in /tmp, /work and the job's home is dropped.
	Run []string `json:"run,omitempty" yaml:"run"`
}

// ParseRecipe reads a recipe in YAML. An unknown field is an error.
func ParseRecipe(data []byte) (Recipe, error) {
	if len(data) > maxRecipeBytes {
		return Recipe{}, fmt.Errorf("read recipe: the file is larger than the maximum of %d MiB", maxRecipeBytes>>20)
	}
	var document yaml.Node
	_ = yaml.Unmarshal(data, &document) // Decoding reports the same fault.
	if err := checkKeys(&document); err != nil {
		return Recipe{}, fmt.Errorf("read recipe: %w", err)
	}
	var recipe Recipe
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&recipe); errors.Is(err, io.EOF) {
		return Recipe{}, errors.New("read recipe: the file is empty")
	} else if err != nil {
		return Recipe{}, fmt.Errorf("read recipe: %w", err)
	}
	var more yaml.Node
	err := decoder.Decode(&more)
	if err == nil && more.Content[0].ShortTag() != "!!null" || err != nil && !errors.Is(err, io.EOF) {
		return Recipe{}, errors.New("read recipe: the file has a second document; keep one")
	}
	return recipe, nil
}

var envPattern = regexp.MustCompile(`^[^=\x00]+=[^\x00]*$`)

func (r Recipe) check() error {
	if (r.Debian == "") == (r.From == "") {
		return invalid("a recipe starts from either an image or a Debian release")
	}
	for _, name := range slices.Concat([]string{r.Debian + r.From}, r.Apt, r.Pip, r.Npm) {
		if name == "" || name[0] == '-' {
			return invalid("%q is not the name of a package, image or release", name)
		}
	}
	for name := range r.Files {
		if !path.IsAbs(name) || path.Clean(name) == "/" {
			return invalid("%q is not the absolute path of a file", name)
		}
	}
	return checkEnv(r.Env)
}

func checkEnv(env []string) error {
	for _, setting := range env {
		if !envPattern.MatchString(setting) {
			return invalid("%q is not NAME=value", setting)
		}
	}
	return nil
}

// mergeEnv returns base with settings applied. A name keeps its first place and its last value.
func mergeEnv(base, settings []string) []string {
	var merged []string
	places := map[string]int{}
	for _, setting := range slices.Concat(base, settings) {
		name, _, _ := strings.Cut(setting, "=")
		if i, known := places[name]; known {
			merged[i] = setting
		} else {
			places[name] = len(merged)
			merged = append(merged, setting)
		}
	}
	return merged
}

// builtInSource is the Source of every built-in image.
const builtInSource = "built-in"

//go:embed recipes/*.yaml recipes/*/*.py
var recipeFiles embed.FS

// programDir is where a built-in image has the programs that kiln brings.
const programDir = "/opt/kiln"

// builtIns holds the recipes that ship with kiln: recipes/NAME.yaml makes image NAME, with the files of recipes/NAME in programDir.
var builtIns = sync.OnceValue(func() map[string]Recipe {
	recipes := map[string]Recipe{}
	names, _ := fs.Glob(recipeFiles, "recipes/*.yaml") // The pattern is sound.
	for _, name := range names {
		data, _ := recipeFiles.ReadFile(name) // It was just listed.
		recipe, err := ParseRecipe(data)
		if err != nil {
			panic(fmt.Sprintf("%s: %v", name, err))
		}
		programs, _ := fs.Glob(recipeFiles, strings.TrimSuffix(name, ".yaml")+"/*")
		for _, program := range programs {
			text, _ := recipeFiles.ReadFile(program)
			recipe.Files[path.Join(programDir, path.Base(program))] = string(text)
		}
		recipes[strings.TrimSuffix(path.Base(name), ".yaml")] = recipe
	}
	return recipes
})

// BuiltIn returns, sorted, the names of the images that kiln builds when they are first asked for.
func BuiltIn() []string { return slices.Sorted(maps.Keys(builtIns())) }

// IsBuiltIn says whether name is one of BuiltIn.
func IsBuiltIn(name string) bool {
	_, ok := builtIns()[name]
	return ok
}

// recipeID changes whenever a built-in image's recipe does, or one that it builds on.
func recipeID(name string) string {
	hash := sha256.New()
	fmt.Fprintln(hash, conversionVersion)
	for recipe, ok := builtIns()[name]; ok; recipe, ok = builtIns()[recipe.From] {
		_ = json.NewEncoder(hash).Encode(recipe) // Strings always encode.
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}
