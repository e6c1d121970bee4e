package jobs

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

var errNullInList = errors.New("is null; take it out of the list")

// settleNulls undoes what decoding data into v made of its nulls. In a map, null
// means that the key is absent, as tables write it. In a list it means nothing,
// and would pass for an empty string or for a case that checks nothing.
// Raw JSON is the caller's own value, and keeps its nulls.
func settleNulls(data []byte, v any) error {
	if !bytes.Contains(data, []byte("null")) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	if err := settleValue(decoder, reflect.ValueOf(v)); err != nil {
		return fieldError(fieldPath(decoder.StackPointer(), reflect.TypeOf(v)), "%v", err)
	}
	return nil
}

// settleValue reads the decoder's next value, which has been decoded into value.
func settleValue(decoder *jsontext.Decoder, value reflect.Value) error {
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
			err = settleElement(decoder, value.Index(i))
		} else {
			err = settleMember(decoder, value)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func settleElement(decoder *jsontext.Decoder, element reflect.Value) error {
	if decoder.PeekKind() == 'n' && element.Type() != reflect.TypeFor[stdjson.RawMessage]() {
		return cmp.Or(decoder.SkipValue(), errNullInList)
	}
	return settleValue(decoder, element)
}

func settleMember(decoder *jsontext.Decoder, owner reflect.Value) error {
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
		return settleValue(decoder, owner.MapIndex(reflect.ValueOf(name)))
	default:
		if field, ok := fieldNamed(owner.Type(), name); ok {
			return settleValue(decoder, owner.FieldByIndex(field.Index))
		}
	}
	return decoder.SkipValue()
}
