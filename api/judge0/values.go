package judge0

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// text may come as a number or a Boolean too, and is then written as Judge0 writes it.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	switch kind := jsontext.Value(data).Kind(); {
	case kind == '"', kind == 'n':
		return json.Unmarshal(data, (*string)(t), lenient)
	case kind == 't', kind == 'f':
		*t = text(data[:1])
	case kind != '0':
		return errors.New("must be a string or a number")
	case !bytes.ContainsAny(data, ".eE"):
		*t = text(data)
	default:
		value, err := strconv.ParseFloat(string(data), 64)
		if err != nil {
			return errors.New("is too large a number; send it as a string")
		}
		*t = text(formatFloat(value))
	}
	return nil
}

// formatFloat writes a number as Ruby does: always with a point, and with an exponent if it is very large or small.
func formatFloat(value float64) string {
	format := byte('f')
	if size := math.Abs(value); size >= 1e16 || size < 1e-4 && size > 0 {
		format = 'e'
	}
	digits, exponent, hasExponent := strings.Cut(strconv.FormatFloat(value, format, -1, 64), "e")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if hasExponent {
		return digits + "e" + exponent
	}
	return digits
}

// number may come in a string, as Judge0 itself sends seconds. Null keeps the default.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	digits := strings.Trim(string(data), `"`)
	if digits == "null" || digits == "" {
		return nil
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return errors.New("is not a number")
	}
	*n = number(value)
	return nil
}

// flag may come as a string or a number too.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	switch strings.ToLower(strings.Trim(string(data), `"`)) {
	case "true", "t", "on", "1":
		*f = true
	case "false", "f", "off", "0", "null", "":
	default:
		return errors.New("must be true or false")
	}
	return nil
}
