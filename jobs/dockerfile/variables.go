package dockerfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// Variables holds the values of ARG or ENV, by name. It is a shell.EnvGetter.
type Variables map[string]string

// Get returns a variable's value, and whether it is set.
func (v Variables) Get(name string) (string, bool) {
	value, set := v[name]
	return value, set
}

// Keys returns the names, sorted.
func (v Variables) Keys() []string { return slices.Sorted(maps.Keys(v)) }

const (
	// maxWordBytes is the longest variable that Linux passes on. A line that repeats one could otherwise double it again and again.
	maxWordBytes = 128 << 10
	// maxExpandedBytes bounds one here-document.
	maxExpandedBytes = 16 << 20
	// maxVariableBytes bounds all the variables of a stage together.
	maxVariableBytes = 256 << 10
)

// Set sets a variable, unless that would make them all too large.
func (v Variables) Set(name, value string) error {
	v[name] = value
	total := 0
	for name, value := range v {
		total += len(name) + len(value) + 2
	}
	if total > maxVariableBytes {
		return fmt.Errorf("the variables are larger than the maximum of %d KiB together", maxVariableBytes>>10)
	}
	return nil
}

// Expand replaces the variables in one word, and removes its quotes.
func (f *File) Expand(word string, variables Variables) (string, error) {
	return expand(f.lexer(), word, variables, maxWordBytes)
}

// ExpandHeredoc replaces the variables in a here-document, whose quotes stay.
func (f *File) ExpandHeredoc(text string, variables Variables) (string, error) {
	lexer := shell.NewLex('\\')
	lexer.SkipProcessQuotes = true
	return expand(lexer, text, variables, maxExpandedBytes)
}

// replacement finds ${NAME//PATTERN/TEXT}, which can multiply a value's size before that could be measured.
var replacement = regexp.MustCompile(`\$\{([\pL\pN_]+|.)//`)

const (
	// maxReplacements and maxReplacedBytes keep the product of such replacements small.
	maxReplacements, maxReplacedBytes = 2, 256
	// maxReferences also bounds how deep they nest.
	maxReferences = 10_000
)

func expand(lexer *shell.Lex, text string, variables Variables, maxBytes int) (string, error) {
	tooLong := fmt.Errorf("with its variables it is longer than the maximum of %d KiB, or has more than %d of them", maxBytes>>10, maxReferences)
	bounded := &boundedVariables{Variables: variables, left: maxBytes}
	if count := len(replacement.FindAllStringIndex(text, maxReplacements+1)); count > 0 {
		bounded.left = maxReplacedBytes
		tooLong = fmt.Errorf("a word with ${NAME//PATTERN/TEXT} may have %d of those, %d bytes, and as many in its variables", maxReplacements, maxReplacedBytes)
		if count > maxReplacements || len(text) > maxReplacedBytes {
			return "", tooLong
		}
	}
	if strings.Count(text, "${") > maxReferences {
		return "", tooLong
	}
	expanded, _, err := lexer.ProcessWord(text, bounded)
	if bounded.left < 0 || len(expanded) > maxBytes {
		return "", tooLong
	}
	return expanded, err
}

// boundedVariables gives out values until their sizes add up to too much.
type boundedVariables struct {
	Variables
	left int
}

func (b *boundedVariables) Get(name string) (string, bool) {
	value, set := b.Variables.Get(name)
	b.left -= len(value)
	if b.left < 0 {
		return "", set
	}
	return value, set
}

// Declare carries out an ARG, which sets variables in args. given has the build's own values, and visible is what a default may refer to.
func (f *File) Declare(command *instructions.ArgCommand, args, visible, given Variables) (err error) {
	visible = maps.Clone(visible)
	for _, arg := range command.Args {
		value, set := given[arg.Key]
		switch {
		case set:
		case arg.Value != nil:
			value, err = f.Expand(*arg.Value, visible)
		default:
			if value, set = f.Args[arg.Key]; !set {
				continue
			}
		}
		if err == nil {
			err = args.Set(arg.Key, value)
		}
		if err != nil {
			return err
		}
		visible[arg.Key] = value
	}
	return nil
}
