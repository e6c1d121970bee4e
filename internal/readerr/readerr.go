// Package readerr tells the errors of a reader from those of the writer that it is copied to.
package readerr

import (
	"io"
)

// Map returns a reader that passes each error of r, but for io.EOF, through change.
func Map(r io.Reader, change func(error) error) io.Reader { return reader{r, change} }

type reader struct {
	io.Reader
	change func(error) error
}

func (r reader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err != nil && err != io.EOF { //nolint:errorlint // An error that wraps io.EOF, such as a connection's, is no end of the data.
		err = r.change(err)
	}
	return n, err
}
