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
	anyFence     = regexp.MustCompile("(?m)^[ \t]*```")
)

func hasFence(text string) bool { return anyFence.MatchString(text) }

// fencedBlocks returns the blocks of text. The last one need not be closed: the model may have been cut off.
func fencedBlocks(text string) []block {
	var blocks []block
	var code strings.Builder
	var indent, fence, language string
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence == "" && (strings.Contains(line, "```") || strings.HasPrefix(line, "~~~")):
			if match := openingFence.FindStringSubmatch(line); match != nil {
				indent, fence, language = match[1], match[2], strings.ToLower(match[3])
			}
		case fence == "":
		case strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" && strings.Index(line, fence) <= len(indent)+3:
			blocks, fence = append(blocks, block{language, code.String()}), ""
			code.Reset()
		default:
			code.WriteString(strings.TrimPrefix(line, indent))
		}
	}
	if fence != "" {
		rest, _, _ := strings.Cut(code.String(), fence) // It may have been closed on its last line of code.
		blocks = append(blocks, block{language, rest})
	}
	return blocks
}

var fenceLanguages = map[string][]string{
	"python": {"py", "python3", "py3"}, "javascript": {"js", "node"}, "cpp": {"c++", "cc", "cxx", "c"}, "go": {"golang"}, "rust": {"rs"},
}

// unfence returns the code in a model's answer. It takes the last block that
// defines the entry point; failing that, the last in the problem's language, or
// with none named. Text with no such block is code already.
func (p *problem) unfence(answer string) string {
	// A prompt that opened the fence itself gets code, a closing fence and then prose.
	if at := strings.Index(answer, "\n```"); at >= 0 && !strings.Contains(answer[:at], "```") {
		before, after := answer[:at+1], answer[at+len("\n```"):]
		closes := strings.TrimSpace(strings.SplitN(after, "\n", 2)[0]) == ""
		isBody := indented.MatchString(before) && strings.Count(answer, "\n```")%2 == 1
		if closes && (isBody || p.defines(before) || strings.TrimSpace(after) == "") {
			return before
		}
	}
	blocks := fencedBlocks(answer)
	slices.Reverse(blocks)
	named := func(b block) bool {
		return b.language == p.language || slices.Contains(fenceLanguages[p.language], b.language)
	}
	for _, fits := range []func(block) bool{
		func(b block) bool { return p.defines(b.code) },
		named,
		func(b block) bool { return b.language == "" },
	} {
		if i := slices.IndexFunc(blocks, fits); i >= 0 {
			return blocks[i].code
		}
	}
	return answer
}
