package eval

import (
	"regexp"
	"slices"
	"strings"
)

// block is a fenced block of Markdown.
type block struct {
	language, code string
}

// An opening fence may end a line of prose, as models often have it.
var (
	openingFence = regexp.MustCompile("^(?:([ \t]*)|[^`]*[^`\\s][ \t]*)(`{3,}|~{3,})[ \t]*([\\w+#-]*)[^`]*$")
	indented     = regexp.MustCompile(`^[\r\n]*(?:  |\t)`)
	anyFence     = regexp.MustCompile("(?m)^[ \t]*```|```[ \t\r]*$")
)

func hasFence(text string) bool { return strings.Contains(text, "```") && anyFence.MatchString(text) }

// fencedBlocks returns the blocks of text. blanked is the same text with its comments and
// literals blanked out. The last block need not be closed: the model may have been cut off.
func fencedBlocks(text, blanked string) []block {
	var blocks []block
	var code strings.Builder
	var indent, fence, language string
	endBlock := func() {
		blocks, fence = append(blocks, block{language, code.String()}), ""
		code.Reset()
	}
	for line := range strings.Lines(text) {
		trimmed, unquoted := strings.TrimSpace(line), blanked[:len(line)]
		blanked = blanked[len(line):]
		switch {
		case fence == "":
		case isClosingLine(line, unquoted, fence, indent):
			endBlock()
			continue
		case fence[0] != '`' || !strings.Contains(unquoted, fence):
			code.WriteString(strings.TrimPrefix(line, indent))
			continue
		case startsWithLanguage(trimmed, fence):
			endBlock() // The model starts again, and this line opens its next block.
		default:
			code.WriteString(strings.TrimPrefix(line[:strings.Index(unquoted, fence)], indent))
			endBlock()
			continue
		}
		if !strings.Contains(line, "```") && !strings.HasPrefix(line, "~~~") {
			continue
		}
		if match := openingFence.FindStringSubmatch(line); match != nil {
			indent, fence, language = match[1], match[2], strings.ToLower(match[3])
		}
	}
	if fence != "" {
		endBlock()
	}
	return blocks
}

// isClosingLine reports whether a line has only the fence. If it is indented no more than
// the opening fence, it counts even inside a literal, since a draft may have left one open.
func isClosingLine(line, unquoted, fence, indent string) bool {
	at := strings.Index(line, fence)
	if at < 0 || strings.Trim(line, fence[:1]+" \t\r\n") != "" {
		return false
	}
	return at <= len(indent) || unquoted[at] != ' '
}

// startsWithLanguage says whether text starts with the fence and, straight after it, a word.
func startsWithLanguage(text, fence string) bool {
	rest, fenced := strings.CutPrefix(text, fence)
	return fenced && rest != "" && isWordCharacter(rune(rest[0]))
}

// names says whether a fence's word means the problem's language.
func (p *Problem) names(word string) bool {
	return canonicalLanguage(word) == p.language || word == "c" && p.language == "cpp" || word == p.language
}

// unfence returns the code in a model's answer. It takes the last block that
// defines the entry point; failing that, the last in the problem's language, or
// with none named. That block gets the imports and helpers of earlier ones. Text with no such block is code already.
func (p *Problem) unfence(answer string) string {
	if !strings.Contains(answer, "```") && !strings.Contains(answer, "~~~") {
		return answer
	}
	blanked := blankOutText(p.language, answer)
	first := strings.Index(blanked, "```")
	if first < 0 && !strings.HasPrefix(blanked, "~~~") && !strings.Contains(blanked, "\n~~~") {
		return answer
	}
	before, from := "", 0
	if first >= 0 && !strings.Contains(blanked[:first], "~~~") {
		before, from = strings.TrimRight(answer[:first], " \t"), strings.LastIndexByte(answer[:first], '\n')+1
		if p.isStrayCloser(before, answer[first:], blanked[first:]) {
			return before
		}
	}
	blocks := fencedBlocks(answer[from:], blanked[from:])
	slices.Reverse(blocks)
	named := func(b block) bool { return p.names(b.language) }
	defining := func(b block) bool { return p.defines(b.code) }
	// Where no block has the function, the blocks only show how to use the code before them.
	if p.defines(before) && !slices.ContainsFunc(blocks, defining) && !slices.ContainsFunc(blocks, isBody) {
		return before
	}
	isCode := func(b block) bool { return named(b) || b.language == "" }
	if i := slices.IndexFunc(blocks, defining); i >= 0 {
		return p.withHelpers(blocks[i].code, only(blocks[i+1:], isCode))
	}
	for _, fits := range []func(block) bool{named, isCode} {
		switch fitting := only(blocks, fits); {
		case len(fitting) > 0 && p.readsStdin:
			i := max(0, p.programAmong(fitting))
			return p.withHelpers(fitting[i].code, fitting[i+1:])
		case len(fitting) > 0:
			return fitting[0].code
		}
	}
	if p.looksLikeCode(before) {
		return before
	}
	return answer
}

func only(blocks []block, keep func(block) bool) []block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b block) bool { return !keep(b) })
}

func isBody(b block) bool { return indented.MatchString(b.code) }

// isStrayCloser says whether an answer's first fence, with which rest starts, closes the
// code before it. A prompt that opens the fence itself gets code, a closing fence and then prose.
func (p *Problem) isStrayCloser(before, rest, blanked string) bool {
	after := strings.TrimLeft(rest, "`")
	info, _, _ := strings.Cut(after, "\n")
	switch words := strings.Fields(strings.ToLower(info[:min(len(info), 20)])); {
	case strings.TrimSpace(before) == "":
		return false
	case len(words) > 0 && p.names(words[0]):
		return false
	case len(words) == 1 && !strings.HasPrefix(info, " ") && strings.HasSuffix(before, "\n"):
		return false // It names some other language.
	case strings.TrimSpace(after) == "" || p.defines(before):
		return true
	}
	// If this fence opened a block, a closing fence would follow, and a closing fence names no language.
	others := blanked[len(rest)-len(after):]
	next := strings.Index(others, "```")
	unpaired := strings.Count(others, "```")%2 == 0 || startsWithLanguage(others[next:], "```")
	if next < 0 && p.defines(after) && !indented.MatchString(before) {
		return false
	}
	return unpaired && p.looksLikeCode(before)
}

// looksLikeCode tells a program or a function's body from the prose that leads up to a block.
func (p *Problem) looksLikeCode(text string) bool {
	code := strings.TrimSpace(blankOutText(p.language, text))
	if code == "" || strings.ContainsAny(code[len(code)-1:], ":.!?") {
		return false
	}
	return indented.MatchString(text) || strings.HasPrefix(code, "return") || strings.ContainsAny(code, "(=;}")
}
