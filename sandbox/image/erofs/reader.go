package erofs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// Reader reads a file that Writer or mkfs.erofs wrote.
type Reader struct {
	file      *os.File
	blockSize int64
	inodes    int64 // The offset of inode 0.
	epoch     int64

	// Root is the root directory, and Inodes the number of inodes.
	Root   File
	Inodes int64
}

// Open opens the file system at path.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var super [48]byte
	if _, err := file.ReadAt(super[:], superblockOffset); err != nil || le.Uint32(super[0:]) != magic || super[12] < 9 || super[12] > 16 {
		return nil, errors.Join(fmt.Errorf("%s is not an EROFS image", path), file.Close())
	}
	r := &Reader{file: file, blockSize: 1 << super[12], epoch: int64(le.Uint64(super[24:])), Inodes: int64(le.Uint64(super[16:]))}
	r.inodes = int64(le.Uint32(super[40:])) * r.blockSize
	r.Root, err = r.inode(uint64(le.Uint16(super[14:])))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

// Close closes the reader. Its files cannot be read afterwards.
func (r *Reader) Close() error { return r.file.Close() }

// ID is equal for all the names of one file. The zero value is no file.
type ID struct {
	reader *Reader
	inode  uint64
}

// File is one inode.
type File struct {
	Attr
	ID   ID
	Size int64
	// The first inBlocks bytes are at the offset blocks, and the rest at tail.
	blocks, inBlocks, tail int64
}

// Data returns a new reader of a regular file's bytes, or of a symbolic link's target.
func (f File) Data() io.Reader {
	file := f.ID.reader.file
	return io.MultiReader(io.NewSectionReader(file, f.blocks, f.inBlocks), io.NewSectionReader(file, f.tail, f.Size-f.inBlocks))
}

// ReadDir returns a directory's files by their names. Any other file has none.
func (f File) ReadDir() (map[string]File, error) {
	if !f.IsDir() {
		return nil, nil
	}
	data, err := io.ReadAll(f.Data())
	if err != nil {
		return nil, err
	}
	r, files := f.ID.reader, map[string]File{}
	for block := range slices.Chunk(data, int(r.blockSize)) {
		err := eachEntry(block, func(name string, id uint64) (err error) {
			files[name], err = r.inode(id)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

var errDamaged = errors.New("the image is damaged: remove it and add it again")

// eachEntry reads one block of a directory, which is a table of entries and then their names. It skips "." and "..".
func eachEntry(block []byte, visit func(name string, id uint64) error) error {
	const nameField = 8
	if len(block) < entrySize {
		return errDamaged
	}
	tableEnd := int(le.Uint16(block[nameField:]))
	if tableEnd > len(block) || tableEnd%entrySize != 0 {
		return errDamaged
	}
	for at := 0; at < tableEnd; at += entrySize {
		start, end := int(le.Uint16(block[at+nameField:])), len(block)
		if next := at + entrySize; next < tableEnd {
			end = int(le.Uint16(block[next+nameField:]))
		}
		if start > end || end > len(block) {
			return errDamaged
		}
		name, _, _ := bytes.Cut(block[start:end], []byte{0})
		if string(name) == "." || string(name) == ".." {
			continue
		}
		if err := visit(string(name), le.Uint64(block[at:])); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) inode(id uint64) (File, error) {
	offset := r.inodes + int64(id)*compactSize
	var raw [extendedSize]byte
	if n, err := r.file.ReadAt(raw[:], offset); n < compactSize {
		return File{}, fmt.Errorf("%w: %w", errDamaged, err)
	}
	format, attributes := le.Uint16(raw[0:]), int64(le.Uint16(raw[2:]))
	f := File{ID: ID{r, id}, Attr: Attr{Mode: le.Uint16(raw[4:])}, blocks: int64(le.Uint32(raw[16:])) * r.blockSize}
	if extended := format&1 != 0; extended {
		f.Size, f.UID, f.GID = int64(le.Uint64(raw[8:])), le.Uint32(raw[24:]), le.Uint32(raw[28:])
		f.ModTime, f.tail = time.Unix(int64(le.Uint64(raw[32:])), int64(le.Uint32(raw[40:]))), offset+extendedSize
	} else {
		f.Size, f.UID, f.GID = int64(le.Uint32(raw[8:])), uint32(le.Uint16(raw[24:])), uint32(le.Uint16(raw[26:]))
		f.ModTime, f.tail = time.Unix(r.epoch+int64(le.Uint32(raw[12:])), 0), offset+compactSize
	}
	if attributes > 0 {
		f.tail += 8 + 4*attributes
	}
	switch layout := format >> 1 & 7; layout {
	case plainLayout:
		f.inBlocks = f.Size
	case inlineTailLayout:
		f.inBlocks = max(f.Size-1, 0) / r.blockSize * r.blockSize
	default:
		return File{}, fmt.Errorf("data layout %d is not supported", layout)
	}
	return f, nil
}
