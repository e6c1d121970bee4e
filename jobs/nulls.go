package jobs

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const nullInList = "is null; take it out of the list"

// checkNoNullArgs is the part of dropNulls that applies to one case's JSON.
func checkNoNullArgs(data []byte) error {
	var c struct {
		Args []*string `json:"args"`
	}
	if bytes.Contains(data, []byte("null")) && json.Unmarshal(data, &c) == nil && slices.Contains(c.Args, nil) {
		return fieldError(element("args", slices.Index(c.Args, nil)), nullInList)
	}
	return nil
}

// dropNulls undoes what decoding made of the nulls in the job's JSON. In a map,
// null means that the key is absent, as tables write it. In a list it means
// nothing, and would pass for an empty string or for a case that checks nothing.
func (j *Job) dropNulls(data []byte) error {
	if string(j.Metadata) == "null" {
		j.Metadata = nil
	}
	if !bytes.Contains(data, []byte("null")) {
		return nil
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); ; {
		kind, depth := decoder.PeekKind(), decoder.StackDepth()
		if _, err := decoder.ReadToken(); err != nil {
			return nil // It has been decoded once, so this is its end.
		}
		if kind != 'n' {
			continue
		}
		path := slices.Collect(decoder.StackPointer().Tokens())
		switch parent, _ := decoder.StackIndex(depth); {
		case path[0] == "metadata", path[0] == "cases" && len(path) > 2 && (path[2] == "call" || path[2] == "expected"):
			// These are the caller's own values.
		case parent == '[':
			return fieldError(fieldPath(decoder.StackPointer(), reflect.TypeFor[Job]()), nullInList)
		case path[0] == "env" && depth == 2:
			delete(j.Env, path[1])
		case path[0] == "secrets" && depth == 2:
			delete(j.Secrets, path[1])
		case path[0] == "files" && depth == 2:
			delete(j.Files, path[1])
		case path[0] == "setup" && depth == 3 && path[1] == "secrets":
			delete(j.Setup.Secrets, path[2])
		}
	}
}
