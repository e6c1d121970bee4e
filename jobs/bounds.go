package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxItems is the most entries that all the lists and maps of one job may have
// together, and likewise those of one blob of cases. What lies inside metadata,
// an argument of a call or an expected value does not count.
const MaxItems = 1_000_000

const (
	// The bytes of a command line and of an environment allow no more than these.
	maxArguments = maxArgvBytes
	maxVariables = maxArgvBytes / 3

	maxSetupCommands = 1000
	maxCallArguments = 10_000
	maxAlsoExpected  = 16
	maxTestIDs       = 200_000
	maxAllowEntries  = 256
	// maxKeys bounds the keys of an object and of those around it, all of which a decoder must remember.
	maxKeys = 1_000_000
)

// countLimit is the most entries of one list or map, and what to do about more.
type countLimit struct {
	most   int
	remedy string
}

const passInFiles = "pass them in stdin or files"

// countLimits holds the limit of each list and map, by the name of its field.
var countLimits = map[string]countLimit{
	"jobs":          {MaxBatchJobs, "split them over several batches"},
	"cases":         {MaxCases, "split them over several jobs"},
	"files":         {maxFiles, "send an archive"},
	"remove":        {maxFiles, "send an archive without them"},
	"writable":      {maxWritable, "name a directory above them"},
	"command":       {maxArguments, passInFiles},
	"args":          {maxArguments, passInFiles},
	"env":           {maxVariables, passInFiles},
	"secrets":       {maxVariables, "send fewer"},
	"groups":        {maxGroups, "join some"},
	"also_expected": {maxAlsoExpected, "use a checker"},
	"call":          {maxCallArguments, "pass them as one list"},
	"must_pass":     {maxTestIDs, "leave it out to require every test"},
	"collect":       {maxGlobs, "use wildcards"},
	"inputs":        {maxGlobs, "use wildcards"},
	"allow":         {maxAllowEntries, "use wildcards"},
	"commands":      {maxSetupCommands, "put them in a script"},
	"commands[]":    {maxArguments, passInFiles},
}

var (
	errTooDeep      = fmt.Errorf("is nested deeper than the maximum of %d levels", MaxDepth)
	errTooManyKeys  = fmt.Errorf("has an object with more than the maximum of %d keys", maxKeys)
	errLongMetadata = fmt.Errorf("is longer than the maximum of %d bytes", maxMetadataBytes)
)

// checkBounds refuses JSON that has too many entries, or is nested too deep, for a value of type root. It builds
// nothing, so a refusal costs next to no memory. It accepts invalid JSON, since the decoder explains that better.
func checkBounds(data []byte, root reflect.Type) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	checker := boundsChecker{decoder: decoder}
	if fault, ok := errors.AsType[*FieldError](checker.value(root, "")); ok {
		return fault
	}
	return nil
}

// boundsChecker reads JSON alongside the Go type that it is meant for.
type boundsChecker struct {
	decoder *jsontext.Decoder
	// items counts toward MaxItems.
	items int
}

// value reads the next value, which is meant for a field of this type and name. The type is nil for an unknown field.
func (c *boundsChecker) value(target reflect.Type, name string) error {
	kind := c.decoder.PeekKind()
	if kind != '[' && kind != '{' {
		return c.decoder.SkipValue()
	}
	for target != nil && target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if kind == '[' && target == reflect.TypeFor[Cases]() {
		target = reflect.TypeFor[[]Case]()
	}
	switch {
	case target == nil || hasOwnDecoder(target):
	case kind == '{' && target.Kind() == reflect.Struct:
		return c.fields(target)
	case kind == '{' && target.Kind() == reflect.Map, kind == '[' && target.Kind() == reflect.Slice:
		return c.entries(target, name)
	}
	start := c.decoder.InputOffset()
	err := c.freeValue(0, 0)
	if name == "metadata" && err == nil && c.decoder.InputOffset()-start > 2*maxMetadataBytes {
		// The offsets include white space, so Resolve makes the exact check.
		err = errLongMetadata
	}
	if errors.Is(err, errTooDeep) || errors.Is(err, errTooManyKeys) || errors.Is(err, errLongMetadata) {
		return fieldError("", "%v", err)
	}
	return err
}

func (c *boundsChecker) fields(owner reflect.Type) error {
	if _, err := c.decoder.ReadToken(); err != nil {
		return err
	}
	if owner == reflect.TypeFor[Job]() {
		c.items = 0
	}
	for c.decoder.PeekKind() != '}' {
		token, err := c.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		field, _ := fieldNamed(owner, name)
		if err := c.value(field.Type, name); err != nil {
			return Within(member("", name), err)
		}
	}
	_, err := c.decoder.ReadToken()
	return err
}

// entries reads a list or a map.
func (c *boundsChecker) entries(owner reflect.Type, name string) error {
	if _, err := c.decoder.ReadToken(); err != nil {
		return err
	}
	limit, limited := countLimits[name]
	entryName := name + "[]"
	for i := 0; c.decoder.PeekKind() != ']' && c.decoder.PeekKind() != '}'; i++ {
		if limited && i == limit.most {
			return limit.refusal("")
		}
		c.items++
		if c.items > MaxItems {
			return fieldError("", "takes the job's lists and maps past the maximum of %d entries in all; split the job", MaxItems)
		}
		if err := c.entry(owner, entryName, i); err != nil {
			return err
		}
	}
	_, err := c.decoder.ReadToken()
	return err
}

func (c *boundsChecker) entry(owner reflect.Type, name string, index int) error {
	if owner.Kind() == reflect.Slice {
		if err := c.value(owner.Elem(), name); err != nil {
			return Within(element("", index), err)
		}
		return nil
	}
	token, err := c.decoder.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	if err := c.value(owner.Elem(), name); err != nil {
		return Within(member("", key), err)
	}
	return nil
}

// freeValue reads a value of any shape, such as metadata. depth is the number of lists and objects around it, and
// keys is the number of keys that those have so far.
func (c *boundsChecker) freeValue(depth, keys int) error {
	token, err := c.decoder.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind != '[' && kind != '{' {
		return nil
	}
	if depth == MaxDepth {
		return errTooDeep
	}
	for c.decoder.PeekKind() != ']' && c.decoder.PeekKind() != '}' {
		if kind == '{' {
			keys++
			if keys > maxKeys {
				return errTooManyKeys
			}
			if _, err := c.decoder.ReadToken(); err != nil {
				return err
			}
		}
		if err := c.freeValue(depth+1, keys); err != nil {
			return err
		}
	}
	_, err = c.decoder.ReadToken()
	return err
}

func (l countLimit) refusal(field string) error {
	return fieldError(field, "has more than the maximum of %d; %s", l.most, l.remedy)
}
