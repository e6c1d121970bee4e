package score

import "example.com/kiln/internal/spool"

// kept holds the tests and the samples, which may come to gigabytes, until they are needed.
type kept struct {
	spool spool.Spool
	// err is the first failure to add.
	err error
}

// span is a place in the spool.
type span struct{ offset, size int64 }

func (k *kept) add(data []byte) span {
	added := span{k.spool.Size(), int64(len(data))}
	if k.err == nil {
		_, k.err = k.spool.Write(data)
	}
	return added
}

func (k *kept) get(at span) ([]byte, error) {
	data := make([]byte, at.size)
	_, err := k.spool.ReadAt(data, at.offset)
	return data, err
}
