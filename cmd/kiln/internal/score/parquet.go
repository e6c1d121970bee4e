package score

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/big"
	"os"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"example.com/kiln/jobs/records"
)

const parquetMagic = "PAR1"

// maxParquetRowBytes is the limit of a record in any other file.
const maxParquetRowBytes = 1 << 30

// readParquet yields each row as a JSON object.
func readParquet(file *os.File) iter.Seq2[records.Record, error] {
	return func(yield func(records.Record, error) bool) {
		rows, err := openParquet(file)
		if err == nil {
			defer rows.closeGroup()
		}
		for number := 1; err == nil; number++ {
			var data []byte
			if data, err = rows.next(); err == nil && !yield(records.Record{Line: number, Data: data}, nil) {
				return
			}
		}
		if !errors.Is(err, errNoMoreRows) {
			yield(records.Record{}, fmt.Errorf("cannot read it as Parquet: %w", err))
		}
	}
}

var errNoMoreRows = errors.New("no more rows")

type parquetRows struct {
	file *parquet.File
	// group is the next row group to open, and left counts the rows that the open one still has.
	group   int
	left    int64
	readers []*columnReader
	// columns has the values of the row that are still to be written, by leaf column.
	columns [][]parquet.Value
	json    []byte
}

// columnReader reads one leaf column of a row group.
type columnReader struct {
	values interface {
		parquet.ValueReader
		io.Closer
	}
	// ahead has the next row's first value, if that has been read.
	ahead []parquet.Value
}

// readRow returns the column's values in the next row.
func (c *columnReader) readRow() (row []parquet.Value, err error) {
	row, c.ahead = c.ahead, nil
	const valueBytes = 24
	size := 0
	for value := make([]parquet.Value, 1); size <= maxParquetRowBytes; {
		count, err := c.values.ReadValues(value)
		switch {
		case count == 0 && errors.Is(err, io.EOF) && len(row) > 0:
			return row, nil
		case count == 0:
			return nil, notEOF(cmp.Or(err, io.ErrNoProgress))
		case len(row) > 0 && value[0].RepetitionLevel() == 0:
			c.ahead = []parquet.Value{value[0].Clone()}
			return row, nil
		}
		row, size = append(row, value[0].Clone()), size+valueBytes
		if value[0].Kind() == parquet.ByteArray {
			size += len(value[0].ByteArray())
		}
	}
	return nil, errLargeRow
}

var errLargeRow = fmt.Errorf("a row is larger than the maximum of %d MiB", maxParquetRowBytes>>20)

// asError is deferred around the library, which panics on some damaged files.
func asError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged: %v", cause)
	}
}

func openParquet(file *os.File) (_ *parquetRows, err error) {
	defer asError(&err)
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	opened, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("it is cut short or damaged: %w", err)
	}
	return &parquetRows{file: opened}, nil
}

func (p *parquetRows) closeGroup() {
	for _, reader := range p.readers {
		_ = reader.values.Close() // It has only read.
	}
	p.readers = nil
}

// openGroup opens the next row group. An empty one may name no page at all.
func (p *parquetRows) openGroup() {
	p.closeGroup()
	group, schema := p.file.RowGroups()[p.group], p.file.Schema()
	chunks := p.file.Metadata().RowGroups[p.group].Columns
	if p.group, p.left = p.group+1, group.NumRows(); p.left <= 0 {
		return
	}
	for i, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		if large := openLargeTexts(p.file, &chunks[i].MetaData, leaf); large != nil {
			p.readers = append(p.readers, &columnReader{values: large})
		} else {
			p.readers = append(p.readers, &columnReader{values: parquet.NewColumnChunkValueReader(group.ColumnChunks()[i])})
		}
	}
}

// next returns the next row, which the one after it overwrites.
func (p *parquetRows) next() (_ []byte, err error) {
	defer asError(&err)
	for p.left <= 0 {
		if p.group == len(p.file.RowGroups()) {
			return nil, errNoMoreRows
		}
		p.openGroup()
	}
	p.left, p.columns, p.json = p.left-1, p.columns[:0], p.json[:0]
	for _, reader := range p.readers {
		values, err := reader.readRow()
		if err != nil {
			return nil, err
		}
		p.columns = append(p.columns, values)
	}
	p.writeGroup(p.file.Schema(), levels{})
	return p.json, nil
}

// levels is where a node lies: its first leaf column, and how many of the nodes down to it may be absent, and may repeat.
type levels struct{ column, definition, repetition int }

func leavesOf(node parquet.Node) (count int) {
	if node.Leaf() {
		return 1
	}
	for _, field := range node.Fields() {
		count += leavesOf(field)
	}
	return count
}

// writeField writes a node that may be absent or repeated. Each value of it is written by write.
func (p *parquetRows) writeField(node parquet.Node, at levels, write func(parquet.Node, levels)) {
	if !node.Required() {
		at.definition++
	}
	present := p.columns[at.column][0].DefinitionLevel() >= at.definition
	if !present {
		for column := range leavesOf(node) {
			p.columns[at.column+column] = p.columns[at.column+column][1:]
		}
	}
	switch {
	case node.Repeated():
		at.repetition++
		p.json = append(p.json, '[')
		for more := present; more; {
			write(node, at)
			rest := p.columns[at.column]
			if more = len(rest) > 0 && rest[0].RepetitionLevel() == at.repetition; more {
				p.json = append(p.json, ',')
			}
		}
		p.json = append(p.json, ']')
	case present:
		write(node, at)
	default:
		p.json = append(p.json, "null"...)
	}
}

func (p *parquetRows) writeValue(node parquet.Node, at levels) {
	var logical format.LogicalTypeValue
	if union := node.Type().LogicalType(); union != nil {
		logical = union.Value
	}
	_, isList := logical.(*format.ListType)
	_, isMap := logical.(*format.MapType)
	switch {
	case node.Leaf():
		p.writeLeaf(p.columns[at.column][0], logical)
		p.columns[at.column] = p.columns[at.column][1:]
	case isList:
		p.writeField(node.Fields()[0], at, p.writeItem)
	case isMap:
		start := len(p.json)
		p.writeField(node.Fields()[0], at, p.writeMember)
		p.json[start], p.json[len(p.json)-1] = '{', '}'
	default:
		p.writeGroup(node, at)
	}
}

// writeItem unwraps a list's item from its group. Older writers have none.
func (p *parquetRows) writeItem(node parquet.Node, at levels) {
	if !node.Leaf() && len(node.Fields()) == 1 {
		p.writeField(node.Fields()[0], at, p.writeValue)
	} else {
		p.writeValue(node, at)
	}
}

func (p *parquetRows) writeMember(node parquet.Node, at levels) {
	key, value, start := node.Fields()[0], node.Fields()[1], len(p.json)
	if p.writeField(key, at, p.writeValue); p.json[start] != '"' {
		p.json, _ = jsontext.AppendQuote(p.json[:start], string(p.json[start:])) // It is JSON, and so UTF-8.
	}
	at.column += leavesOf(key)
	p.json = append(p.json, ':')
	p.writeField(value, at, p.writeValue)
}

func (p *parquetRows) writeGroup(node parquet.Node, at levels) {
	p.json = append(p.json, '{')
	for i, field := range node.Fields() {
		if i > 0 {
			p.json = append(p.json, ',')
		}
		p.json, _ = jsontext.AppendQuote(p.json, field.Name()) // Bytes that are not UTF-8 become U+FFFD.
		p.json = append(p.json, ':')
		p.writeField(field, at, p.writeValue)
		at.column += leavesOf(field)
	}
	p.json = append(p.json, '}')
}

// writeLeaf writes NaN and the infinities as a file of Python's is read. A date or a time is the number that is stored.
func (p *parquetRows) writeLeaf(value parquet.Value, logical format.LogicalTypeValue) {
	integer, _ := logical.(*format.IntType)
	decimal, _ := logical.(*format.DecimalType)
	switch kind := value.Kind(); {
	case decimal != nil:
		p.json = fmt.Appendf(p.json, "%se%d", unscaled(value), -decimal.Scale)
	case kind == parquet.ByteArray || kind == parquet.FixedLenByteArray:
		if len(p.json)+len(value.ByteArray()) > maxParquetRowBytes {
			panic(errLargeRow)
		}
		p.json, _ = jsontext.AppendQuote(p.json, value.ByteArray()) // Bytes that are not UTF-8 become U+FFFD.
	case kind == parquet.Float:
		p.writeFloat(float64(value.Float()), 32)
	case kind == parquet.Double:
		p.writeFloat(value.Double(), 64)
	case kind == parquet.Int64 && integer != nil && !integer.IsSigned:
		p.json = strconv.AppendUint(p.json, value.Uint64(), 10)
	case kind == parquet.Int32 && integer != nil && !integer.IsSigned:
		p.json = strconv.AppendUint(p.json, uint64(value.Uint32()), 10)
	default:
		p.json = append(p.json, value.String()...)
	}
}

// unscaled returns a decimal's digits, which are an integer or bytes in two's complement.
func unscaled(value parquet.Value) *big.Int {
	if kind := value.Kind(); kind == parquet.Int32 {
		return big.NewInt(int64(value.Int32()))
	} else if kind == parquet.Int64 {
		return big.NewInt(value.Int64())
	}
	data := value.ByteArray()
	number := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return number
}

func (p *parquetRows) writeFloat(number float64, bits int) {
	text := strconv.FormatFloat(number, 'g', -1, bits)
	switch {
	case math.IsNaN(number):
		text = "null"
	case math.IsInf(number, 0):
		text = map[bool]string{true: "1e999", false: "-1e999"}[number > 0]
	case number == math.Trunc(number) && math.Abs(number) < 1e21:
		text = strconv.FormatFloat(number, 'f', 1, bits) // So that Python reads a float.
	}
	p.json = append(p.json, text...)
}
