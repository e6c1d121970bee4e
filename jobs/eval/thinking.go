package eval

import (
	"regexp"
	"strings"
)

const thinkingName = `(?i:(?:seed:)?(?:think|thinking|thought|thoughts|reasoning|scratchpad))`

// thinkingTags are the spellings that models use, as patterns for the opening and the closing tag.
var thinkingTags = [][2]string{
	{`<` + thinkingName + ` ?>`, `</` + thinkingName + ` ?>`},
	{`\[THINK\]`, `\[/THINK\]`},
	{`◁think▷`, `◁/think▷`},
	{`<\|begin_of_thought\|>`, `<\|end_of_thought\|>`},
	{`<\|START_THINKING\|>`, `<\|END_THINKING\|>`},
	{`<\|channel\|>analysis<\|message\|>`, `<\|channel\|>final<\|message\|>`},
}

// thinkingTag matches any of them at the start of a text. Its group is set for a closing tag.
var thinkingTag = func() *regexp.Regexp {
	var openers, closers []string
	for _, pair := range thinkingTags {
		openers, closers = append(openers, pair[0]), append(closers, pair[1])
	}
	return regexp.MustCompile("^(?:" + strings.Join(openers, "|") + "|(" + strings.Join(closers, "|") + "))")
}()

// nextTag finds the first tag from an offset on. Its end is 0 if there is none.
// Responses are long, so the pattern is tried only where a tag can start.
func nextTag(response string, from int) (start, end int, closes bool) {
	const longestTag = 40
	for start = from; start < len(response); start++ {
		if first := response[start]; first != '<' && first != '[' && first != "◁"[0] {
			continue
		}
		if match := thinkingTag.FindStringSubmatchIndex(response[start:min(len(response), start+longestTag)]); match != nil {
			return start, start + match[1], match[2] >= 0
		}
	}
	return 0, 0, false
}

// Some models also put tags around the answer.
var (
	answerOpener = regexp.MustCompile(`^\s*(?:<answer>|<\|begin_of_solution\|>|<\|START_RESPONSE\|>)`)
	answerCloser = regexp.MustCompile(`^(?:</answer>|<\|end_of_solution\|>|<\|END_RESPONSE\|>|<\|return\|>)$`)
)

// Response is what a sample's text has in it besides code.
type Response struct {
	// Answer is what follows the thinking, or all of the text if there is no thinking.
	Answer string
	// HasThinking is set if the text has a thinking tag, or starts inside the thinking.
	HasThinking bool
	// Unfinished is set if the text ends while the model is thinking. It then has no answer.
	Unfinished bool
	// OpenedInPrompt is set if the first tag is a closing one.
	OpenedInPrompt bool
	// HasFence is set if the text has a Markdown fence.
	HasFence bool
}

// readResponse separates a model's answer from its thinking. promptOpensThinking says that the text starts inside the thinking.
func (p *Problem) readResponse(text string, promptOpensThinking bool) Response {
	found := findThinking(p.language, text, promptOpensThinking)
	return Response{
		Answer: inAnswerTags(p.language, found.answer(text)), HasThinking: found != thinking{}, Unfinished: found.unfinished,
		OpenedInPrompt: found.openedInPrompt, HasFence: hasFence(text),
	}
}

// thinking is what the tags in a model's response say.
type thinking struct {
	// end is the offset after the last closing tag, or 0 if there is none.
	end int
	// unfinished says that the response ends while the model is thinking.
	unfinished bool
	// openedInPrompt says that the first tag is a closing one.
	openedInPrompt bool
}

// findThinking reads the tags of a response, which starts inside the thinking if
// open is set. A tag in a string or a comment is code, and one that a sentence mentions is prose.
func findThinking(language, response string, open bool) thinking {
	found := thinking{unfinished: open}
	var blanked string
	next := 0
	for {
		start, end, closes := nextTag(response, next)
		if end == 0 {
			return found
		}
		if blanked == "" {
			blanked = blankOutText(language, response)
		}
		next = end

		before, after := response[found.end:start], strings.TrimLeft(response[end:], " \t\r")
		lead := strings.TrimRight(before, " \t")
		startsLine, endsLine := lead == "" || strings.HasSuffix(lead, "\n"), after == "" || after[0] == '\n'
		afterSpace, quoted := len(lead) < len(before), blanked[start] == ' '
		switch {
		case !closes:
			if !quoted && (startsLine || afterSpace && strings.ContainsAny(lead[len(lead)-1:], ".!?:")) {
				found.unfinished = true
			}
		case quoted && (!found.unfinished || !startsLine && !endsLine):
			// The tag is inside a literal or a comment, so it is code. The exception is a tag at the edge
			// of a line in open thinking: a draft that was broken off may have left a literal open.
		case found.end > 0 && !found.unfinished && afterSpace && !startsLine && !endsLine:
			// The answer mentions the tag.
		default:
			found.openedInPrompt = found.openedInPrompt || found.end == 0 && !found.unfinished
			found.end, found.unfinished = end, false
		}
	}
}

// answer returns what follows the thinking in the response that it was found in.
func (t thinking) answer(response string) string {
	answer := response[t.end:]
	if opener := answerOpener.FindString(answer); opener != "" {
		answer = answer[len(opener):]
	}
	if len(answer) == len(response) {
		return response
	}
	if at := strings.LastIndexByte(answer, '<'); at >= 0 && answerCloser.MatchString(strings.TrimSpace(answer[at:])) {
		answer = answer[:at]
	}
	if indented.MatchString(answer) {
		return answer
	}
	return strings.TrimPrefix(answer, " ")
}

// inAnswerTags returns what is in the last pair of answer tags, which may come after prose. Without any it returns text.
func inAnswerTags(language, text string) string {
	const opener, closer = "<answer>", "</answer>"
	if !strings.Contains(text, opener) && !strings.Contains(text, closer) {
		return text
	}
	blanked := blankOutText(language, text)
	// A closing tag may follow a comment on its line.
	end := max(strings.LastIndex(blanked, closer), strings.LastIndex(text, closer+"\n"))
	if strings.HasSuffix(text, closer) {
		end = len(text) - len(closer)
	}
	if end < 0 || strings.LastIndex(blanked, opener) > end {
		end = len(text)
	}
	start := strings.LastIndex(blanked[:end], opener)
	switch {
	case start >= 0 && (end < len(text) || start == 0 || text[start-1] == '\n'):
		return text[start+len(opener) : end]
	case start < 0 && end < len(text) && blanked[end] == '<':
		return text[:end] // The opening tag was at the start, or in the prompt.
	}
	return text
}

var (
	// endOfText matches the tokens after which a model that is not stopped goes on with something else.
	endOfText = regexp.MustCompile(`<\|(?:endoftext|end_of_text|im_end|eot_id|EOT|file_separator)\|>|<｜end▁of▁sentence｜>|<end_of_turn>`)
	// lastToken matches those that mean something else within a text.
	lastToken = regexp.MustCompile(`(?:</s>|<eos>|<\|end\|>|<pad>)+\s*\z`)
)

// cutAtEndOfText cuts text at its first end-of-text token. One in a literal or a comment is code, unless nothing follows it.
func cutAtEndOfText(language, text string) string {
	if tokens := endOfText.FindAllStringIndex(text, -1); tokens != nil {
		blanked := blankOutText(language, text)
		for _, token := range tokens {
			if blanked[token[0]] != ' ' || len(text)-token[1] < 2 && strings.TrimSpace(text[token[1]:]) == "" {
				return text[:token[0]]
			}
		}
	}
	if strings.HasSuffix(strings.TrimSpace(text), ">") {
		return lastToken.ReplaceAllString(text, "")
	}
	return text
}
