package eval

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// blankOutText puts spaces in place of comments and literals. No offset changes.
//
// The text may mix code with prose, so a quotation mark that is never closed,
// or that is an apostrophe, starts nothing. The time taken is linear.
func blankOutText(language, text string) string {
	s := literalScanner{language: syntaxOf(language), text: text, unclosed: map[delimiter]int{}}
	blanked := []byte(text)
	for at := 0; at < len(text); {
		end := s.endOfLiteral(at)
		if end == 0 {
			at++
		}
		for ; at < end; at++ {
			blanked[at] = ' '
		}
	}
	return string(blanked)
}

// delimiter says how a literal ends.
type delimiter struct {
	closer             string
	escapes, multiline bool
}

type literalScanner struct {
	language, text string
	// unclosed has the offset before which each delimiter is known not to occur, so that no search is repeated.
	unclosed map[delimiter]int
}

// endOfLiteral returns the end of the comment or literal that starts at an offset, or 0 if none does.
func (s *literalScanner) endOfLiteral(at int) int {
	rest, python := s.text[at:], s.language == "python"
	switch rest[0] {
	case '#':
		if python {
			return s.endOfLineComment(at)
		}
	case '/':
		if !python {
			return s.endOfSlash(at)
		}
	case '`':
		return s.endOfBackquoted(at)
	case '\'':
		return s.endOfSingleQuoted(at)
	case '"':
		return s.endOfDoubleQuoted(at)
	}
	return 0
}

// endOfLineComment leaves out a closing fence that follows the comment's last word.
func (s *literalScanner) endOfLineComment(at int) int {
	comment, _, _ := strings.Cut(s.text[at:], "\n")
	words, after, fenced := strings.Cut(comment, "```")
	if fenced && strings.TrimSpace(after) == "" && !strings.HasSuffix(words, " ") {
		return at + len(words)
	}
	return at + len(comment)
}

func (s *literalScanner) endOfSlash(at int) int {
	switch rest := s.text[at:]; {
	case strings.HasPrefix(rest, "//"):
		return s.endOfLineComment(at)
	case strings.HasPrefix(rest, "/*"):
		return s.find(at, 2, delimiter{closer: "*/", multiline: true})
	case s.language != "javascript":
		return 0
	}
	// Where no operand comes before it, a slash starts a regular expression.
	before := strings.TrimRight(s.text[:at], " \t")
	if before == "" || strings.ContainsAny(before[len(before)-1:], "(,=:!&|?\n") || lastWord(before) == "return" {
		return s.find(at, 1, delimiter{closer: "/", escapes: true})
	}
	return 0
}

// endOfBackquoted also finds Markdown's inline code. A fence is no literal.
func (s *literalScanner) endOfBackquoted(at int) int {
	if strings.HasPrefix(s.text[at:], "```") || strings.HasSuffix(s.text[:at], "`") {
		return 0
	}
	script := s.language == "javascript"
	return s.find(at, 1, delimiter{closer: "`", escapes: script, multiline: script || s.language == "go"})
}

var character = regexp.MustCompile(`^'(?:[^'\\\n]|\\.[\w{}]{0,9})'`)

func (s *literalScanner) endOfSingleQuoted(at int) int {
	const longestCharacter = 16
	switch rest := s.text[at:]; {
	case isProse(lastWord(s.text[:at])):
		return 0
	case s.language == "python" && strings.HasPrefix(rest, "'''"):
		return s.find(at, 3, delimiter{closer: "'''", escapes: true, multiline: true})
	case s.language == "python" || s.language == "javascript":
		return s.find(at, 1, delimiter{closer: "'", escapes: true})
	default:
		if found := character.FindString(rest[:min(len(rest), longestCharacter)]); found != "" {
			return at + len(found)
		}
		return 0 // A lifetime in Rust.
	}
}

var cppRawOpener = regexp.MustCompile(`^"(\w{0,16})\(`)

func (s *literalScanner) endOfDoubleQuoted(at int) int {
	const longestRawOpener = 18
	before, rest := s.text[:at], s.text[at:]
	switch s.language {
	case "python", "java":
		if strings.HasPrefix(rest, `"""`) {
			return s.find(at, 3, delimiter{closer: `"""`, escapes: true, multiline: true})
		}
	case "cpp":
		opener := cppRawOpener.FindStringSubmatch(rest[:min(len(rest), longestRawOpener)])
		if opener != nil && strings.HasSuffix(before, "R") {
			return s.endOfRaw(at, ")"+opener[1]+`"`)
		}
	case "rust":
		prefix := strings.TrimRight(before, "#")
		if word := lastWord(prefix); word == "r" || word == "br" {
			return s.endOfRaw(at, `"`+before[len(prefix):])
		}
	}
	return s.find(at, 1, delimiter{closer: `"`, escapes: true, multiline: s.language == "rust"})
}

// endOfRaw lets a raw string that is never closed run to the end, since each may have a closer of its own.
func (s *literalScanner) endOfRaw(at int, closer string) int {
	_, after, _ := strings.Cut(s.text[at+1:], closer)
	return len(s.text) - len(after)
}

// find returns the end of the literal whose opener of that size is at an offset, or 0 if it is never closed.
func (s *literalScanner) find(at, size int, d delimiter) int {
	if d.multiline && isProse(lastWord(strings.TrimRight(s.text[:at], " \t"))) {
		d.multiline = false
	}
	if at < s.unclosed[d] {
		return 0
	}
	i := at + size
	for ; i < len(s.text) && (d.multiline || s.text[i] != '\n'); i++ {
		rest := s.text[i:]
		if d.closer == "`" && strings.HasPrefix(rest, "```") {
			break
		}
		if strings.HasPrefix(rest, d.closer) {
			return i + len(d.closer)
		}
		if d.escapes && rest[0] == '\\' {
			i++
		}
	}
	s.unclosed[d] = i
	return 0
}

// wordsBeforeLiterals are the prefixes and keywords that code can have just before a literal.
var wordsBeforeLiterals = strings.Fields("r b f u l rb br fr rf u8 raw return yield assert case in is if else and or not")

// isProse says whether a word that comes before a quotation mark shows that it is in a sentence.
func isProse(word string) bool {
	return word != "" && !slices.Contains(wordsBeforeLiterals, strings.ToLower(word))
}

// lastWord returns the letters, digits and underscores that text ends in.
func lastWord(text string) string {
	return text[len(strings.TrimRightFunc(text, isWordCharacter)):]
}

func isWordCharacter(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
