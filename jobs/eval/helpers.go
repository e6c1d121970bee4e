package eval

import (
	"regexp"
	"slices"
	"strings"
)

// A chat model may put imports and helpers in blocks of their own, before the block that has its answer.

// maxEarlierBlocks bounds the blocks that are searched for helpers.
const maxEarlierBlocks = 16

// statement is a top-level part of a block.
type statement struct {
	text string
	// names are those that it binds. An import of everything has "*".
	names []string
}

// withHelpers puts before code those statements of the earlier blocks that bind a name which it needs.
// earlier has the latest block first. Where two bind one name, the later wins.
func (p *Problem) withHelpers(code string, earlier []block) string {
	if p.language == "go" || p.language == "php" || p.language == "racket" { // Their files start with a header.
		return code
	}
	used, bound := map[string]bool{"*": true}, map[string]bool{p.entryPoint: true}
	note := func(s statement) {
		for _, name := range identifier.FindAllString(blankOutText(p.language, s.text), -1) {
			used[name] = true
		}
		for _, name := range s.names {
			bound[name] = name != "*"
		}
	}
	var candidates []statement
	for _, b := range earlier[:min(len(earlier), maxEarlierBlocks)] {
		all := p.statementsIn(b.code)
		// A block that does anything else is a draft or an example, whose variables are no helpers.
		isExample := slices.ContainsFunc(all, func(s statement) bool { return s.names == nil })
		for _, s := range slices.Backward(all) {
			if !isExample || !assignment.MatchString(s.text) {
				candidates = append(candidates, s)
			}
		}
	}
	if candidates == nil {
		return code
	}
	for _, s := range p.statementsIn(code) {
		note(s)
	}
	// A helper may need one that was defined after it, so this takes a few rounds.
	const maxRounds = 8
	taken := make([]bool, len(candidates))
	for range maxRounds {
		for i, s := range candidates {
			needed := func(name string) bool { return used[name] && !bound[name] }
			if !taken[i] && slices.ContainsFunc(s.names, needed) && !strings.Contains(code, strings.TrimSpace(s.text)) {
				taken[i] = true
				note(s)
			}
		}
	}
	var helpers strings.Builder
	for i, s := range slices.Backward(candidates) {
		if taken[i] {
			helpers.WriteString(strings.TrimRight(s.text, " \t\r\n") + "\n")
		}
	}
	return helpers.String() + code
}

var (
	identifier = regexp.MustCompile(`[\pL_]\w*`)
	assignment = regexp.MustCompile(`^(\w+)\s*(?::[^=\n]+)?=[^=]`)
	// anyImport matches a statement that brings in names which cannot be told from its text.
	anyImport    = regexp.MustCompile(`^(?:# *include|using |use |import .*;|from \S+ import +\*)`)
	pythonImport = regexp.MustCompile(`^(?:from \S+ )?import\b`)
	typeName     = regexp.MustCompile(`(?m)^(?:pub |public )?(?:class|struct|enum) (\w+)`)
)

// statementsIn splits code at each line that starts in the first column, outside all brackets and literals.
func (p *Problem) statementsIn(code string) (statements []statement) {
	blanked := blankOutText(p.language, code)
	start, depth, decorated := 0, 0, false
	end := func(at int) {
		if text := blanked[start:at]; strings.TrimSpace(text) != "" {
			first := start + len(text) - len(strings.TrimLeft(text, " \t\r\n"))
			statements = append(statements, statement{code[first:at], p.namesBoundBy(code[first:at], blanked[first:at])})
		}
		start = at
	}
	for at := range len(blanked) {
		if first := blanked[at]; depth <= 0 && (at == 0 || blanked[at-1] == '\n') && (first == '@' || first == '#' || isWordCharacter(rune(first))) {
			if !decorated {
				end(at)
			}
			decorated = first == '@' || strings.HasPrefix(blanked[at:], "#[") || strings.HasPrefix(blanked[at:], "template")
		}
		depth += nesting(blanked[at])
	}
	end(len(blanked))
	return statements
}

func (p *Problem) namesBoundBy(text, blanked string) []string {
	if anyImport.MatchString(blanked) {
		return []string{"*"}
	}
	if keywords := pythonImport.FindString(blanked); keywords != "" {
		var names []string
		for item := range strings.SplitSeq(blanked[len(keywords):], ",") {
			if words := identifier.FindAllString(item, -1); slices.Contains(words, "as") {
				names = append(names, words[len(words)-1])
			} else if words != nil {
				names = append(names, words[0])
			}
		}
		return names
	}
	for _, pattern := range []*regexp.Regexp{typeName, assignment} {
		if match := pattern.FindStringSubmatch(blanked); match != nil {
			return match[1:]
		}
	}
	if found := allDefinitionsIn(p.language, text); found != nil && !indented.MatchString(text[found[0].start:]) {
		return []string{found[0].name}
	}
	return nil
}

var stdinUse = regexp.MustCompile(`\binput\b|\bstdin\b|\bopen\(0|\bcin\b|\bscanf\b|\bSystem\.in\b|\bStdin\b|\bread[lL]ine\b`)

// programAmong returns the index of the block that is the program for a problem that reads stdin, or -1. That is the
// latest one that reads stdin, and not an example after it, unless it only defines what a later block goes on to call.
func (p *Problem) programAmong(blocks []block) int {
	reading := slices.IndexFunc(blocks, func(b block) bool { return stdinUse.MatchString(b.code) })
	if reading <= 0 || p.language != "python" {
		return reading
	}
	if slices.ContainsFunc(p.statementsIn(blocks[reading].code), func(s statement) bool { return s.names == nil }) {
		return reading
	}
	return reading - 1
}
