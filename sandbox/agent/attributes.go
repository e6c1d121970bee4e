package agent

import (
	"errors"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// attributeNames lists the extended attributes of a file that begin with prefix. A file that cannot have any has none.
func attributeNames(file, prefix string) (names []string) {
	size, err := unix.Listxattr(file, nil)
	if err != nil || size == 0 {
		return nil
	}
	list := make([]byte, size)
	if size, err = unix.Listxattr(file, list); err != nil {
		return nil
	}
	for name := range strings.SplitSeq(string(list[:size]), "\x00") {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// readAttributes returns them without the prefix, as far as they fit in wire.MaxAttributeBytes.
func readAttributes(file, prefix string) map[string][]byte {
	attributes, left := map[string][]byte{}, wire.MaxAttributeBytes
	for _, name := range attributeNames(file, prefix) {
		value := make([]byte, wire.MaxAttributeBytes)
		size, err := unix.Getxattr(file, name, value)
		name = name[len(prefix):]
		if err == nil && len(name)+size <= left && utf8.ValidString(name) {
			attributes[name], left = value[:size:size], left-len(name)-size
		}
	}
	return attributes
}

// replaceAttributes gives a file these attributes, in place of all that it had with the prefix.
func replaceAttributes(file, prefix string, attributes map[string][]byte) (err error) {
	for _, name := range attributeNames(file, prefix) {
		err = errors.Join(err, unix.Removexattr(file, name))
	}
	for name, value := range attributes {
		err = errors.Join(err, unix.Setxattr(file, prefix+name, value, 0))
	}
	if err != nil {
		return &fs.PathError{Op: "set the attributes of", Path: file, Err: err}
	}
	return nil
}
