package score

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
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

// readParquet yields each row as a JSON object. It holds one page of each column at a time.
func readParquet(file *os.File) iter.Seq2[records.Record, error] {
	return func(yield func(records.Record, error) bool) {
		rows, err := openParquet(file)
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
	schema *parquet.Schema
	groups []parquet.RowGroup
	rows   parquet.Rows
	row    [1]parquet.Row
	// columns has the values of the row that are still to be written, by leaf column.
	columns [][]parquet.Value
	json    []byte
}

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
		return nil, err
	}
	return &parquetRows{schema: opened.Schema(), groups: opened.RowGroups()}, nil
}

// next returns the next row, which the one after it overwrites.
func (p *parquetRows) next() (_ []byte, err error) {
	defer asError(&err)
	for {
		if p.rows == nil && len(p.groups) == 0 {
			return nil, errNoMoreRows
		} else if p.rows == nil {
			p.rows, p.groups = p.groups[0].Rows(), p.groups[1:]
		}
		count, err := p.rows.ReadRows(p.row[:])
		if count > 0 {
			break
		}
		if err := errors.Join(ignoreEOF(err), p.rows.Close()); err != nil {
			return nil, err
		}
		p.rows = nil
	}
	p.columns, p.json = p.columns[:0], p.json[:0]
	p.row[0].Range(func(_ int, values []parquet.Value) bool {
		p.columns = append(p.columns, values)
		return true
	})
	p.writeGroup(p.schema, levels{})
	return p.json, nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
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

// writeLeaf writes NaN and the infinities as a file of Python's is read. A time or a decimal is the number that is stored.
func (p *parquetRows) writeLeaf(value parquet.Value, logical format.LogicalTypeValue) {
	integer, _ := logical.(*format.IntType)
	switch kind := value.Kind(); {
	case kind == parquet.ByteArray || kind == parquet.FixedLenByteArray:
		if len(p.json)+len(value.ByteArray()) > maxParquetRowBytes {
			panic(fmt.Sprintf("a row is larger than the maximum of %d MiB", maxParquetRowBytes>>20))
		}
		p.json, _ = jsontext.AppendQuote(p.json, value.ByteArray()) // Bytes that are not UTF-8 become U+FFFD.
	case kind == parquet.Float:
		p.writeFloat(float64(value.Float()), 32)
	case kind == parquet.Double:
		p.writeFloat(value.Double(), 64)
	case kind == parquet.Int64 && integer != nil && !integer.IsSigned:
		p.json = strconv.AppendUint(p.json, value.Uint64(), 10)
	default:
		p.json = append(p.json, value.String()...)
	}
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
