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
		blocks = append(blocks, block{language, code.String()})
	}
	return blocks
}

var fenceLanguages = map[string][]string{
	"python": {"py", "python3", "py3"}, "javascript": {"js", "node"}, "cpp": {"c++", "cc", "cxx", "c"}, "go": {"golang"}, "rust": {"rs"},
}

// unfence returns the code in a model's answer, and whether it is a whole
// program. It takes the last block that defines the entry point; failing that,
// the last in the problem's language, or with none named. Text with no such block is code already.
func (p *problem) unfence(answer string, whole bool) (string, bool) {
	// A prompt that opened the fence itself gets code, a closing fence and then prose.
	if at := strings.Index(answer, "\n```"); at >= 0 && !strings.Contains(answer[:at], "```") {
		before, after := answer[:at+1], answer[at+len("\n```"):]
		closes := strings.TrimSpace(strings.SplitN(after, "\n", 2)[0]) == ""
		isBody := strings.HasPrefix(strings.TrimLeft(before, "\r\n"), "  ") && strings.Count(answer, "\n```")%2 == 1
		if closes && (isBody || p.defines(before) || strings.TrimSpace(after) == "") {
			return p.place(before, whole)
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
			return p.place(blocks[i].code, whole)
		}
	}
	return p.place(answer, whole)
}

// place says whether code stands alone: asked to complete a function, a chat model writes all of it again.
func (p *problem) place(code string, whole bool) (string, bool) {
	switch {
	case whole || !p.defines(code):
		return code, whole
	case p.language == "python":
		// Python lets the function be defined again, so the prompt's imports and helpers can stay.
		return "\n" + code, false
	}
	return code, true
}

// definitions holds, for each language, what comes before and after a function's name where it is defined.
var definitions = map[string][2]string{
	"python":     {`^[ \t]*def `, `\s*\(`},
	"javascript": {`^(?:function|const|let|var) +`, `\s*[(=]`},
	"go":         {`^func `, `\s*[(\[]`},
	"rust":       {`^(?:pub )?fn `, `\s*[(<]`},
	"java":       {`^\s*(?:public|static) [^=;(\n]*\b`, `\s*\(`},
	"cpp":        {`^\w[^=;(\n]*\b`, `\s*\([^;{]*\{`},
}

func (p *problem) defines(code string) bool {
	if p.entryPoint == "" {
		return false
	}
	if p.definition == nil {
		around := definitions[p.language]
		p.definition = regexp.MustCompile("(?m)" + around[0] + regexp.QuoteMeta(p.entryPoint) + around[1])
	}
	return p.definition.MatchString(code)
}
