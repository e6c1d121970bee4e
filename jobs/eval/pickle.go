package eval

import (
	"encoding/binary"
	"errors"
)

// The only pickle opcodes that pickling one string makes, in protocols 1 to 5.
const (
	opProtocol    = 0x80
	opFrame       = 0x95
	opShortString = 0x8c
	opString      = 'X'
	opLongString  = 0x8d
	opMemoize     = 0x94
	opPut         = 'q'
	opStop        = '.'
)

var errNotAString = errors.New("is a pickle of something other than one string; kiln does not unpickle, since that can run code")

// pickledString returns the text of a pickle that has one string and nothing
// else. It is no unpickler: it knows no opcode that builds or calls anything.
func pickledString(data []byte) ([]byte, error) {
	// take consumes an opcode with its argument, a little-endian number of that many bytes.
	take := func(opcode byte, size int) (argument uint64, ok bool) {
		if len(data) <= size || data[0] != opcode {
			return 0, false
		}
		var number [8]byte
		copy(number[:], data[1:1+size])
		data = data[1+size:]
		return binary.LittleEndian.Uint64(number[:]), true
	}
	take(opProtocol, 1)
	take(opFrame, 8)
	length, ok := take(opShortString, 1)
	if !ok {
		length, ok = take(opString, 4)
	}
	if !ok {
		length, ok = take(opLongString, 8)
	}
	if !ok || length > uint64(len(data)) {
		return nil, errNotAString
	}
	text := data[:length]
	data = data[length:]
	take(opFrame, 8)
	take(opMemoize, 0)
	take(opPut, 1)
	if _, ok := take(opStop, 0); !ok || len(data) > 0 {
		return nil, errNotAString
	}
	return text, nil
}
