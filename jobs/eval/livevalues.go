package eval

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// liveValues puts a returned value in the form that normalForm gives the expected one.
//
//go:embed live_values.py
var liveValues string

// liveEntryPoint is the function that a job calls in place of the sample's own.
const liveEntryPoint = "_kiln_call"

// returnType is what all of a problem's expected values have in common. The sandbox may
// know it, since the function's signature says as much.
type returnType struct {
	// depth is how many lists lie around each scalar, or -1 if that varies.
	depth int
	// booleans says that there are booleans and no numbers.
	booleans bool
}

func returnTypeOf(cases []jobs.Case) returnType {
	depths, kinds := map[int]bool{}, map[jsontext.Kind]bool{}
	for _, c := range cases {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(c.Expected))
		for {
			token, err := decoder.ReadToken()
			if err != nil {
				break
			}
			kind := token.Kind()
			kinds[kind] = true
			if kind != '[' && kind != ']' {
				depths[decoder.StackDepth()] = true
			}
		}
	}
	t := returnType{depth: -1, booleans: (kinds['t'] || kinds['f']) && !kinds['0']}
	if len(depths) == 1 && !kinds['{'] {
		for depth := range depths {
			t.depth = depth
		}
	}
	return t
}

// normalForm writes a JSON value so that two are the same in JSON if Python finds them equal.
// There True is 1, and a number with a point or an exponent is the nearest float.
func (t returnType) normalForm(value []byte) ([]byte, error) {
	var normal bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(value)), jsontext.NewEncoder(&normal)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(normal.Bytes()), nil
		}
		switch kind := token.Kind(); {
		case err != nil:
		case kind == 't' && !t.booleans:
			err = encoder.WriteToken(jsontext.Int(1))
		case kind == 'f' && !t.booleans:
			err = encoder.WriteToken(jsontext.Int(0))
		case kind == '0':
			err = encoder.WriteValue(normalNumber([]byte(token.String())))
		default:
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return nil, err
		}
	}
}

// normalNumber writes a float that is whole with all its digits, since it is equal to just that integer.
func normalNumber(text []byte) []byte {
	if !bytes.ContainsAny(text, ".eE") {
		return text
	}
	number, err := strconv.ParseFloat(string(text), 64)
	switch {
	case err != nil:
		return text
	case number == math.Trunc(number):
		return strconv.AppendFloat(nil, number, 'f', 0, 64)
	}
	return strconv.AppendFloat(nil, number, 'g', -1, 64)
}

// wrapper returns a line of Python that defines liveEntryPoint to call function, perhaps as a method of Solution.
func (t returnType) wrapper(function string, inClass bool) string {
	depth := "None"
	if t.depth >= 0 {
		depth = strconv.Itoa(t.depth)
	}
	define := fmt.Sprintf("sample[%q] = wrap(sample, %s, %q, %s, %s)", liveEntryPoint, pythonBool(inClass), function, depth, pythonBool(t.booleans))
	return "exec(" + strconv.Quote(liveValues+define) + `, {"sample": globals()})` + "\n"
}
