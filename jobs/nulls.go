package jobs

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

var errNullInList = errors.New("is null; take it out of the list")

// checkNulls applies kiln's rules for null to v, into which data has been decoded. It deletes a map's key whose
// value is null, since exported tables write null for an absent key. It refuses null in a list, where it would
// pass for an empty string or for a case that checks nothing. Raw JSON, such as metadata, keeps its nulls.
func checkNulls(data []byte, v any) error {
	if !bytes.Contains(data, []byte("null")) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	if err := checkValueNulls(decoder, reflect.ValueOf(v)); err != nil {
		return fieldError(fieldPath(decoder.StackPointer(), reflect.TypeOf(v)), "%v", err)
	}
	return nil
}

// checkValueNulls reads the decoder's next value, which has been decoded into value.
func checkValueNulls(decoder *jsontext.Decoder, value reflect.Value) error {
	value = reflect.Indirect(value)
	kind := decoder.PeekKind()
	if kind == '[' && value.Type() == reflect.TypeFor[Cases]() {
		value = value.FieldByName("List")
	}
	if kind != '[' && kind != '{' || value.Kind() == reflect.Interface || hasOwnDecoder(value.Type()) {
		return decoder.SkipValue()
	}
	_, err := decoder.ReadToken()
	for i := 0; err == nil && decoder.PeekKind() != ']' && decoder.PeekKind() != '}'; i++ {
		if kind == '[' {
			err = checkElementNulls(decoder, value.Index(i))
		} else {
			err = checkMemberNulls(decoder, value)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func checkElementNulls(decoder *jsontext.Decoder, element reflect.Value) error {
	if decoder.PeekKind() == 'n' && element.Type() != reflect.TypeFor[stdjson.RawMessage]() {
		if err := decoder.SkipValue(); err != nil {
			return err
		}
		return errNullInList
	}
	return checkValueNulls(decoder, element)
}

func checkMemberNulls(decoder *jsontext.Decoder, owner reflect.Value) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	switch kind := decoder.PeekKind(); {
	case kind == 'n' && owner.Kind() == reflect.Map:
		owner.SetMapIndex(reflect.ValueOf(name), reflect.Value{})
	case kind != '[' && kind != '{':
	case owner.Kind() == reflect.Map:
		return checkValueNulls(decoder, owner.MapIndex(reflect.ValueOf(name)))
	default:
		if field, ok := fieldNamed(owner.Type(), name); ok {
			return checkValueNulls(decoder, owner.FieldByIndex(field.Index))
		}
	}
	return decoder.SkipValue()
}
