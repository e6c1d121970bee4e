package jobs

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Parse decodes one job from JSON, by the rules of [Decode]. Its error is a *FieldError.
func Parse(data []byte) (Job, error) {
	var job Job
	if err := Decode(data, &job); err != nil {
		return Job{}, err
	}
	if string(job.Metadata) == "null" {
		job.Metadata = nil
	}
	return job, nil
}

// Decode reads one JSON object into the struct that v points to. It refuses
// unknown and repeated fields, null in a list, bytes that are not UTF-8, too many
// entries and too deep nesting, with a *FieldError. The escape of half a character is read as U+FFFD.
func Decode(data []byte, v any) error {
	// JSON of up to 2*MaxDepth bytes cannot be nested too deep, and has too few entries to matter.
	if len(data) > 2*MaxDepth {
		if err := checkBounds(data, reflect.TypeOf(v)); err != nil {
			return err
		}
	}
	return decodeUnbounded(data, v)
}

func decodeUnbounded(data []byte, v any) error {
	data = replaceLoneSurrogates(data)
	switch {
	case jsontext.Value(data).Kind() == 'n':
		return fieldError("", "must be an object, not null")
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return fieldError("", "is not valid JSON: it is UTF-16; send it as UTF-8")
	}
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true)); err != nil {
		return Explain(err, reflect.TypeOf(v))
	}
	return checkNulls(data, v)
}

// Explain turns an error from decoding JSON into a value of type root into a
// *FieldError in the caller's terms. Errors of the underlying reader pass unchanged.
func Explain(err error, root reflect.Type) error {
	var syntactic *jsontext.SyntacticError
	var semantic *json.SemanticError
	switch {
	case errors.As(err, &syntactic):
		return explainSyntax(syntactic, root)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fieldError("", "is not valid JSON: it ends too early")
	case !errors.As(err, &semantic):
		return err
	}
	field := fieldPath(semantic.JSONPointer, root)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return explainUnknown(field, semantic.JSONPointer.LastToken(), semantic.GoType)
	case semantic.Err != nil && hasOwnDecoder(semantic.GoType):
		return fieldError(field, "%v", semantic.Err)
	default:
		return fieldError(field, "must be %s, not %s", describeType(semantic.GoType), describeKind(semantic.JSONKind))
	}
}

func explainSyntax(err *jsontext.SyntacticError, root reflect.Type) error {
	field, cause := fieldPath(err.JSONPointer, root), err.Err.Error()
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fieldError(field, "is given twice; keep one")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fieldError(field, "is not valid JSON: it ends too early")
	case strings.Contains(cause, "max depth"):
		return fieldError(field, "%v", errTooDeep)
	case strings.Contains(cause, "UTF-8"), strings.Contains(cause, "surrogate"):
		return fieldError(field, `is not Unicode text (%s); save it as UTF-8, or send a content as {"base64": "…"}`, cause)
	default:
		return fieldError(field, "is not valid JSON: %s, at byte %d", cause, err.ByteOffset+1)
	}
}

func explainUnknown(field, name string, owner reflect.Type) error {
	known := fieldNames(owner)
	if owner == reflect.TypeFor[Job]() {
		// Users often write a limit at the top level of a job.
		limits := fieldNames(reflect.TypeFor[Limits]())
		if best := nearest(name, slices.Concat(known, limits)); slices.Contains(limits, best) {
			return fieldError(field, "unknown field; did you mean %q?", "limits."+best)
		}
	}
	if best := nearest(name, known); best != "" {
		return fieldError(field, "unknown field; did you mean %q?", best)
	}
	const maxListBytes = 120
	if list := strings.Join(known, ", "); len(list) <= maxListBytes {
		return fieldError(field, "unknown field; the fields are %s", list)
	}
	return fieldError(field, "unknown field, and like none that is known")
}

func fieldNames(owner reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(owner) {
		if name := jsonName(field); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// fieldPath turns a JSON pointer into a path such as cases[2].stdin. It needs the type to tell a list's index from
// a map's key of digits.
func fieldPath(pointer jsontext.Pointer, current reflect.Type) string {
	// No field of a job lies deeper. Beneath that are only the caller's own values.
	const maxTokens = 8
	path, tokens := "", 0
	for token := range pointer.Tokens() {
		if tokens == maxTokens {
			break
		}
		tokens++
		for current != nil && current.Kind() == reflect.Pointer {
			current = current.Elem()
		}
		if current == reflect.TypeFor[Cases]() {
			current = reflect.TypeFor[[]Case]()
		}
		if index, err := strconv.Atoi(token); err == nil && (current == nil || current.Kind() != reflect.Map) {
			path = element(path, index)
		} else {
			path = member(path, token)
		}
		current = memberType(current, token)
	}
	return path
}

func memberType(owner reflect.Type, name string) reflect.Type {
	switch {
	case owner == nil:
	case owner.Kind() == reflect.Map, owner.Kind() == reflect.Slice:
		return owner.Elem()
	case owner.Kind() == reflect.Struct:
		field, _ := fieldNamed(owner, name)
		return field.Type
	}
	return nil
}

// structFields holds a map[string]reflect.StructField for each struct type that has been decoded.
var structFields sync.Map

func fieldNamed(owner reflect.Type, name string) (reflect.StructField, bool) {
	cached, known := structFields.Load(owner)
	if !known {
		fields := map[string]reflect.StructField{}
		for _, field := range reflect.VisibleFields(owner) {
			if name := jsonName(field); name != "" {
				fields[name] = field
			}
		}
		cached, _ = structFields.LoadOrStore(owner, fields)
	}
	field, found := cached.(map[string]reflect.StructField)[name]
	return field, found
}

func hasOwnDecoder(t reflect.Type) bool {
	return t != nil && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func describeType(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.String {
			return "a list of strings"
		}
		return "a list"
	default:
		return "an object"
	}
}

func describeKind(kind jsontext.Kind) string {
	switch kind {
	case '"':
		return "a string"
	case '0':
		return "this number"
	case 't', 'f':
		return "a boolean"
	case '[':
		return "a list"
	case '{':
		return "an object"
	default:
		return "null"
	}
}
