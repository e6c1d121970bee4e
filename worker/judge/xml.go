package judge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// kiln has its own XML scanner because encoding/xml keeps every attribute and namespace of an element, at forty
// times their size, and refuses some of what test runners write. This scanner copies nothing, and checks only the structure.

const (
	maxElementDepth = 64
	xmlSpace        = " \t\r\n"
)

type xmlKind int

const (
	xmlStart xmlKind = iota
	xmlEnd
	xmlText
	xmlCDATA
)

// xmlToken points into the document. The references in its texts are not yet decoded.
type xmlToken struct {
	kind xmlKind
	// depth is the number of elements around it.
	depth int
	// name is that of a start tag, without its prefix.
	name       []byte
	attributes attributes
	text       []byte
}

// attributes has the attributes that mean something in a JUnit report. All others are dropped.
type attributes struct{ name, classname, file, time, status, result, message, kind []byte }

func (a *attributes) set(name, value []byte) {
	switch string(name) {
	case "name":
		a.name = value
	case "classname":
		a.classname = value
	case "file":
		a.file = value
	case "time":
		a.time = value
	case "status":
		a.status = value
	case "result":
		a.result = value
	case "message":
		a.message = value
	case "type":
		a.kind = value
	}
}

type xmlScanner struct {
	rest []byte
	open [][]byte
	// empty says that the last start tag also ended its element.
	empty bool
}

var errCutShort = errors.New("it is cut short")

// next returns the next token, or io.EOF after the last.
func (s *xmlScanner) next() (xmlToken, error) {
	if s.empty {
		s.empty = false
		return s.closeElement(), nil
	}
	for len(s.rest) > 0 {
		var err error
		switch {
		case s.rest[0] != '<':
			return xmlToken{kind: xmlText, depth: len(s.open), text: s.takeUntil("<")}, nil
		case s.startsWith("</"):
			return s.endTag()
		case s.startsWith("<![CDATA["):
			text, err := s.takeBetween("<![CDATA[", "]]>")
			return xmlToken{kind: xmlCDATA, depth: len(s.open), text: text}, err
		case s.startsWith("<!--"):
			_, err = s.takeBetween("<!--", "-->")
		case s.startsWith("<?"):
			_, err = s.takeBetween("<?", "?>")
		case s.startsWith("<!"):
			s.skipDeclaration()
		default:
			return s.startTag()
		}
		if err != nil {
			return xmlToken{}, err
		}
	}
	if len(s.open) > 0 {
		return xmlToken{}, errCutShort
	}
	return xmlToken{}, io.EOF
}

func (s *xmlScanner) startTag() (xmlToken, error) {
	if len(s.open) == maxElementDepth {
		return xmlToken{}, fmt.Errorf("its elements are nested more than %d deep", maxElementDepth)
	}
	s.rest = s.rest[1:]
	name := s.takeUntil(xmlSpace + "/><")
	token := xmlToken{kind: xmlStart, depth: len(s.open), name: name[bytes.IndexByte(name, ':')+1:]}
	for len(name) > 0 {
		s.skipSpace()
		s.empty = s.startsWith("/>")
		if s.empty || s.startsWith(">") {
			s.rest = s.rest[bytes.IndexByte(s.rest, '>')+1:]
			s.open = append(s.open, name)
			return token, nil
		}
		key := s.takeUntil(xmlSpace + "=/><")
		s.skipSpace()
		if !s.startsWith("=") {
			break
		}
		s.rest = s.rest[1:]
		s.skipSpace()
		quote := `"`
		if s.startsWith("'") {
			quote = "'"
		} else if !s.startsWith(quote) {
			break
		}
		value, err := s.takeBetween(quote, quote)
		if err != nil {
			return xmlToken{}, err
		}
		token.attributes.set(key, value)
	}
	if len(s.rest) == 0 {
		return xmlToken{}, errCutShort
	}
	return xmlToken{}, errors.New("a tag is malformed")
}

func (s *xmlScanner) endTag() (xmlToken, error) {
	name, err := s.takeBetween("</", ">")
	if err != nil {
		return xmlToken{}, err
	}
	if len(s.open) == 0 || !bytes.Equal(bytes.TrimRight(name, xmlSpace), s.open[len(s.open)-1]) {
		return xmlToken{}, errors.New("an end tag does not match its start tag")
	}
	return s.closeElement(), nil
}

func (s *xmlScanner) closeElement() xmlToken {
	s.open = s.open[:len(s.open)-1]
	return xmlToken{kind: xmlEnd, depth: len(s.open)}
}

// skipDeclaration skips a DOCTYPE, or a declaration in one. Entities are never expanded.
func (s *xmlScanner) skipDeclaration() {
	s.rest = s.rest[len("<!"):]
	s.takeUntil(`"'<>`)
	for s.startsWith(`"`) || s.startsWith("'") {
		quote := s.rest[:1]
		_, s.rest, _ = bytes.Cut(s.rest[1:], quote)
		s.takeUntil(`"'<>`)
	}
	s.rest = bytes.TrimPrefix(s.rest, []byte(">"))
}

func (s *xmlScanner) startsWith(prefix string) bool {
	return len(s.rest) >= len(prefix) && string(s.rest[:len(prefix)]) == prefix
}

func (s *xmlScanner) skipSpace() { s.rest = bytes.TrimLeft(s.rest, xmlSpace) }

// takeUntil consumes and returns the text before the first of the characters, or all the rest if there is none.
func (s *xmlScanner) takeUntil(characters string) []byte {
	end := bytes.IndexAny(s.rest, characters)
	if end < 0 {
		end = len(s.rest)
	}
	taken := s.rest[:end]
	s.rest = s.rest[end:]
	return taken
}

// takeBetween consumes the text from opening, which must come next, through closing. It returns what lies between them.
func (s *xmlScanner) takeBetween(opening, closing string) ([]byte, error) {
	inside, rest, closed := bytes.Cut(s.rest[len(opening):], []byte(closing))
	s.rest = rest
	if !closed {
		return nil, errCutShort
	}
	return inside, nil
}
