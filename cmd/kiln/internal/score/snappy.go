package score

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"example.com/kiln/internal/spool"
)

// snappyWindow is how much of what was unpacked stays in memory. Most writers refer no further back.
const snappyWindow = 64 << 10

// unpackSnappy unpacks one block of Snappy into an empty spool. The libraries need all of it in memory, packed and unpacked.
func unpackSnappy(to *spool.Spool, from *bufio.Reader, size int64) error {
	if declared, err := binary.ReadUvarint(from); err != nil || declared != uint64(size) {
		return errDamagedPage
	}
	var recent []byte // It follows what the spool has.
	for done := int64(0); done < size; {
		length, distance, err := readSnappyElement(from)
		if err != nil || distance > done || length > size-done {
			return errDamagedPage
		}
		for length > 0 {
			start := int64(len(recent))
			count := min(length, snappyWindow)
			if distance > start {
				count = min(count, distance-start)
			} else if distance > 0 {
				count = min(count, distance)
			}
			recent = slices.Grow(recent, int(count))[:start+count]
			switch {
			case distance == 0:
				_, err = io.ReadFull(from, recent[start:])
			case distance > start:
				_, err = to.ReadAt(recent[start:], done-distance)
			default:
				copy(recent[start:], recent[start-distance:])
			}
			if old := len(recent) - snappyWindow; err == nil && old > 8*snappyWindow {
				_, err = to.Write(recent[:old])
				recent = slices.Delete(recent, 0, old)
			}
			if err != nil {
				return err
			}
			length, done = length-count, done+count
		}
	}
	_, err := to.Write(recent)
	return err
}

// readSnappyElement returns how many bytes come next, and how far back they are found. At distance 0 they are in from.
func readSnappyElement(from *bufio.Reader) (length, distance int64, err error) {
	number := func(bytes int64) (value int64) {
		for i := int64(0); i < bytes && err == nil; i++ {
			var part byte
			part, err = from.ReadByte()
			value |= int64(part) << (8 * i)
		}
		return value
	}
	const literal, shortCopy, longestInTag = 0, 1, 60
	tag := number(1)
	switch length = tag>>2 + 1; tag & 3 {
	case literal:
		if length > longestInTag {
			length = number(length-longestInTag) + 1
		}
		return length, 0, err
	case shortCopy:
		length, distance = tag>>2&7+4, tag>>5<<8|number(1)
	default:
		distance = number(2 * (tag&3 - 1))
	}
	if distance == 0 {
		return 0, 0, errDamagedPage
	}
	return length, distance, err
}
