package judge

import (
	"bytes"
	"unicode/utf8"

	"example.com/kiln/jobs"
)

// piece is a line or a token of an output, by its offsets. With ended, it is the place where the output has no more.
type piece struct {
	start, end int
	ended      bool
}

// pieceOf describes part, which starts at an offset. A nil part means that its output had ended.
func pieceOf(part []byte, start int) piece { return piece{start, start + len(part), part == nil} }

// in returns the piece's bytes, or nil if it has ended.
func (p piece) in(text []byte) []byte {
	if p.ended {
		return nil
	}
	return text[p.start:p.end]
}

// difference is the first pair of pieces that do not match.
type difference struct {
	// where names the place, as in "Line 2".
	where     string
	want, got piece
	// isToken says that the pieces differ as wholes. Lines differ from their first unequal character on.
	isToken bool
}

// mismatch returns the difference with excerpts of the two outputs. shared is how many bytes its pieces start with that match.
func (d *difference) mismatch(expected, actual []byte, shared int) *jobs.Mismatch {
	if d.isToken {
		shared = 0
	}
	return &jobs.Mismatch{Expected: excerptAt(expected, d.want, shared), Actual: excerptAt(actual, d.got, shared)}
}

func excerptAt(text []byte, p piece, shared int) jobs.Excerpt {
	// boundary moves an offset into the text, and to the start of its character.
	boundary := func(offset int) int {
		if offset = max(offset, 0); offset >= len(text) {
			return len(text)
		}
		return runeStart(text, offset)
	}
	at := boundary(p.start + shared)
	end := max(at, boundary(min(p.end, at+jobs.ExcerptBytes)))
	return jobs.Excerpt{
		Offset: at, Line: lineAt(text, at), Ended: p.ended, Before: bytes.Clone(text[min(at, boundary(at-jobs.ExcerptBytes+utf8.UTFMax)):at]),
		Differing: bytes.Clone(text[at:end]), After: bytes.Clone(text[end:max(end, boundary(end+jobs.ExcerptBytes))]),
	}
}
