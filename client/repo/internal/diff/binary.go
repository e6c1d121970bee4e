package diff

import (
	"bufio"
	"compress/zlib"
	"encoding/ascii85"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
)

var binaryHeader = regexp.MustCompile(`^(literal|delta) (\d{1,12})$`)

// readBinary reads the data of `git diff --binary`: a block for the change, and often one that undoes it.
// size is the most memory that git needs to expand them.
func (p *parser) readBinary() (text string, size int64, err error) {
	start := p.at
	p.at = p.at.next()
	for range 2 {
		header := p.at
		match := binaryHeader.FindStringSubmatch(header.line())
		if match == nil {
			break
		}
		data := header.next()
		p.at = data
		for p.at.line() != "" && !p.at.startsWith("```") {
			p.at = p.at.next()
		}
		inflated, _ := strconv.ParseInt(match[2], 10, 64) // binaryHeader allows few digits.
		size += inflated
		if match[1] == "delta" {
			result, err := deltaResultBytes(data.upTo(p.at))
			if err != nil {
				return "", 0, header.refuse("starts binary data that is damaged")
			}
			size += result
		}
		text += header.upTo(p.at) + "\n"
		p.at = p.at.pastEmptyLines()
	}
	if text == "" {
		return "", 0, start.refuse("is followed by no data, so the diff may be cut short")
	}
	return start.raw() + text, size, nil
}

// base85Digits are git's digits, which stand in another order than those of Ascii85.
const base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// deltaResultBytes returns the size of the file that a delta makes, which is the second number in it.
func deltaResultBytes(lines string) (int64, error) {
	var digits strings.Builder
	for line := range strings.Lines(lines) {
		// The first character of a line gives its length.
		for _, digit := range []byte(strings.TrimSpace(line[1:])) {
			digits.WriteByte(byte('!' + strings.IndexByte(base85Digits, digit)))
		}
	}
	inflater, err := zlib.NewReader(ascii85.NewDecoder(strings.NewReader(digits.String())))
	if err != nil {
		return 0, err
	}
	delta := bufio.NewReader(inflater)
	if _, err := binary.ReadUvarint(delta); err != nil {
		return 0, err
	}
	size, err := binary.ReadUvarint(delta)
	return int64(min(size, 1<<40)), err
}
