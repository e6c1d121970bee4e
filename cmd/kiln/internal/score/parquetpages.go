package score

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"example.com/kiln/internal/spool"
)

// largeChunkBytes is the size past which a row group's column of texts is read through temporary files.
const largeChunkBytes = 4 << 20

// largeTexts reads such a column. pyarrow puts 1,024 values in a page however large they
// are, and the library would keep several pages in memory. This keeps one value.
type largeTexts struct {
	chunk  *bufio.Reader
	unpack unpacker
	leaf   parquet.LeafColumn

	dictionary, page spool.Spool
	// entries are the places of the dictionary's texts.
	entries []span

	// What is left of the page. Its texts are in plain, or else at indexes of the dictionary.
	left                     int
	repetitions, definitions []byte
	plain                    *bufio.Reader
	indexes                  []int32
}

type unpacker func(to *spool.Spool, from *bufio.Reader, size int64) error

var unpackers = map[format.CompressionCodec]unpacker{
	format.Uncompressed: func(to *spool.Spool, from *bufio.Reader, size int64) error { return copyPage(to, from, size) },
	format.Snappy:       unpackSnappy,
	format.Gzip: func(to *spool.Spool, from *bufio.Reader, size int64) error {
		reader, err := gzip.NewReader(from)
		if err != nil {
			return err
		}
		return copyPage(to, reader, size)
	},
	format.Zstd: func(to *spool.Spool, from *bufio.Reader, size int64) error {
		reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer reader.Close()
		return copyPage(to, reader, size)
	},
}

// copyPage also reads the end of from, which is where a checksum is checked.
func copyPage(to io.Writer, from io.Reader, size int64) error {
	count, err := io.Copy(to, io.LimitReader(from, size+1))
	if err == nil && count != size {
		return errDamagedPage
	}
	return err
}

var errDamagedPage = errors.New("a page is damaged")

// openLargeTexts returns nil for a column that is left to the library.
func openLargeTexts(file io.ReaderAt, chunk *format.ColumnMetaData, leaf parquet.LeafColumn) *largeTexts {
	//nolint:staticcheck // Older writers use the deprecated encodings.
	known := []format.Encoding{format.Plain, format.PlainDictionary, format.RLEDictionary, format.RLE, format.BitPacked}
	if chunk.Type != format.ByteArray || chunk.TotalUncompressedSize <= largeChunkBytes || unpackers[chunk.Codec] == nil ||
		slices.ContainsFunc(chunk.Encoding, func(used format.Encoding) bool { return !slices.Contains(known, used) }) {
		return nil
	}
	start := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	return &largeTexts{chunk: bufio.NewReader(io.NewSectionReader(file, start, chunk.TotalCompressedSize)), unpack: unpackers[chunk.Codec], leaf: leaf}
}

func (c *largeTexts) Close() error {
	c.dictionary.Close()
	c.page.Close()
	return nil
}

// ReadValues reads one value.
func (c *largeTexts) ReadValues(values []parquet.Value) (int, error) {
	for c.left <= 0 {
		if _, err := c.chunk.Peek(1); err != nil {
			return 0, err
		}
		if err := c.readPage(); err != nil {
			return 0, notEOF(err)
		}
	}
	c.left--
	var value parquet.Value
	repetition, definition := takeLevel(&c.repetitions), takeLevel(&c.definitions)
	if definition == c.leaf.MaxDefinitionLevel {
		text, err := c.readText()
		if err != nil {
			return 0, notEOF(err)
		}
		value = parquet.ByteArrayValue(text)
	}
	values[0] = value.Level(repetition, definition, c.leaf.ColumnIndex)
	return 1, nil
}

func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errDamagedPage
	}
	return err
}

func takeLevel(levels *[]byte) (level int) {
	if len(*levels) > 0 {
		level, *levels = int((*levels)[0]), (*levels)[1:]
	}
	return level
}

func (c *largeTexts) readText() ([]byte, error) {
	if c.plain != nil {
		return readWithLength(c.plain, c.page.Size())
	}
	if len(c.indexes) == 0 || c.indexes[0] < 0 || int(c.indexes[0]) >= len(c.entries) {
		return nil, errDamagedPage
	}
	entry := c.entries[c.indexes[0]]
	c.indexes = c.indexes[1:]
	return readBytes(io.NewSectionReader(&c.dictionary, entry.offset, entry.size), entry.size, c.dictionary.Size())
}

func readWithLength(from io.Reader, most int64) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	return readBytes(from, int64(size), most)
}

func readBytes(from io.Reader, size, most int64) ([]byte, error) {
	if size < 0 || size > most {
		return nil, errDamagedPage
	}
	data := make([]byte, size)
	_, err := io.ReadFull(from, data)
	return data, err
}

func (c *largeTexts) readPage() error {
	var header format.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(c.chunk)).Decode(&header); err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	body, size := bufio.NewReader(io.TeeReader(io.LimitReader(c.chunk, int64(header.CompressedPageSize)), sum)), int64(header.UncompressedPageSize)
	c.page.Close()
	c.page = spool.Spool{}
	var err error
	switch header.Type { //nolint:exhaustive // Other pages have no values.
	case format.DictionaryPage:
		err = c.readDictionary(body, size)
	case format.DataPage:
		err = c.readPageV1(&header.DataPageHeader.V, body, size)
	case format.DataPageV2:
		err = c.readPageV2(&header.DataPageHeaderV2.V, body, size)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if err == nil && header.CRC != 0 && uint32(header.CRC) != sum.Sum32() {
		return errDamagedPage
	}
	return err
}

func (c *largeTexts) readDictionary(body *bufio.Reader, size int64) error {
	if err := c.unpack(&c.dictionary, body, size); err != nil {
		return err
	}
	texts := bufio.NewReader(io.NewSectionReader(&c.dictionary, 0, size))
	for offset := int64(0); offset < size; {
		var length uint32
		if err := binary.Read(texts, binary.LittleEndian, &length); err != nil {
			return err
		}
		if _, err := texts.Discard(int(length)); err != nil {
			return err
		}
		c.entries, offset = append(c.entries, span{offset + 4, int64(length)}), offset+4+int64(length)
	}
	return nil
}

// readPageV1 reads a page whose levels are packed with its values.
func (c *largeTexts) readPageV1(header *format.DataPageHeader, body *bufio.Reader, size int64) error {
	if err := c.unpack(&c.page, body, size); err != nil {
		return err
	}
	page := bufio.NewReader(io.NewSectionReader(&c.page, 0, size))
	levels := func(most int, encoding format.Encoding) ([]byte, error) {
		if most == 0 {
			return nil, nil
		} else if encoding != format.RLE {
			return nil, fmt.Errorf("its levels have the obsolete encoding %s", encoding)
		}
		return readWithLength(page, size)
	}
	repetitions, repetitionsErr := levels(c.leaf.MaxRepetitionLevel, header.RepetitionLevelEncoding)
	definitions, definitionsErr := levels(c.leaf.MaxDefinitionLevel, header.DefinitionLevelEncoding)
	if err := cmp.Or(repetitionsErr, definitionsErr); err != nil {
		return err
	}
	return c.start(int(header.NumValues), repetitions, definitions, header.Encoding, page)
}

// readPageV2 reads a page whose levels come before its packed values.
func (c *largeTexts) readPageV2(header *format.DataPageHeaderV2, body *bufio.Reader, size int64) error {
	repetitions, repetitionsErr := readBytes(body, int64(header.RepetitionLevelsByteLength), size)
	definitions, definitionsErr := readBytes(body, int64(header.DefinitionLevelsByteLength), size)
	if err := cmp.Or(repetitionsErr, definitionsErr); err != nil {
		return err
	}
	unpack := c.unpack
	if size -= int64(len(repetitions) + len(definitions)); header.IsCompressed.Valid && !header.IsCompressed.V {
		unpack = unpackers[format.Uncompressed]
	}
	if size > 0 {
		if err := unpack(&c.page, body, size); err != nil {
			return err
		}
	}
	return c.start(int(header.NumValues), repetitions, definitions, header.Encoding, bufio.NewReader(io.NewSectionReader(&c.page, 0, size)))
}

func (c *largeTexts) start(count int, repetitions, definitions []byte, encoding format.Encoding, values *bufio.Reader) error {
	decode := func(packed []byte, most int) ([]byte, error) {
		if most == 0 {
			return nil, nil
		}
		levels, err := (&rle.Encoding{BitWidth: bits.Len(uint(most))}).DecodeLevels(nil, packed)
		if err == nil && len(levels) < count {
			return nil, errDamagedPage
		}
		return levels, err
	}
	var repetitionsErr, definitionsErr, indexesErr error
	c.repetitions, repetitionsErr = decode(repetitions, c.leaf.MaxRepetitionLevel)
	c.definitions, definitionsErr = decode(definitions, c.leaf.MaxDefinitionLevel)
	c.left, c.plain = count, values
	if encoding != format.Plain {
		var packed bytes.Buffer
		if _, indexesErr = packed.ReadFrom(values); indexesErr == nil {
			c.indexes, indexesErr = parquet.RLEDictionary.DecodeInt32(nil, packed.Bytes())
		}
		c.plain = nil
	}
	return cmp.Or(repetitionsErr, definitionsErr, indexesErr)
}
