package api

import (
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
)

const (
	schemaPrefix  = "#/components/schemas/"
	digestPattern = "^sha256:[0-9a-f]{64}$"
)

// newRegistry knows the types whose JSON is not what their Go fields suggest.
func newRegistry() huma.Registry {
	registry := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	registry.RegisterTypeAlias(reflect.TypeFor[jobs.Content](), reflect.TypeFor[contentSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[jobs.Cases](), reflect.TypeFor[casesSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[jobs.Amount](), reflect.TypeFor[amountSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[jobs.Count](), reflect.TypeFor[countSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[problemError](), reflect.TypeFor[jobs.Problem]())
	registry.Map()["Content"] = &huma.Schema{
		Description: "UTF-8 text, any bytes as base64, or a blob that was uploaded before.",
		OneOf: []*huma.Schema{
			{Type: huma.TypeString},
			contentObject("base64", "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$", "blob"),
			blobSchema(),
		},
	}
	return registry
}

func schemaOf[T any](registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

// contentObject has one of a content's two fields. The other may be there as null.
func contentObject(name, pattern, other string) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, Required: []string{name}, AdditionalProperties: false,
		Properties: map[string]*huma.Schema{name: {Type: huma.TypeString, Pattern: pattern}, other: {Type: "null"}},
	}
}

func blobSchema() *huma.Schema { return contentObject("blob", digestPattern, "base64") }

func bytesSchema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Format: "binary"}
}

type (
	contentSchema struct{}
	casesSchema   struct{}
	amountSchema  struct{}
	countSchema   struct{}
)

func (contentSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Ref: schemaPrefix + "Content"}
}

func (casesSchema) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "The cases, or a blob that holds them as JSON Lines.",
		OneOf: []*huma.Schema{
			{Type: huma.TypeArray, Items: schemaOf[jobs.Case](registry), MinItems: new(1), MaxItems: new(jobs.MaxCases)},
			blobSchema(),
		},
	}
}

func (amountSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeNumber, ExclusiveMinimum: new(0.0)}
}

func (countSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0)}
}

// inputSchemas name what callers send. All else is an answer.
var inputSchemas = []string{"Job", "Batch", "Build", "Case", "Checker", "Group", "Limits", "Network", "ProcessSpec", "Setup", "SignalRequest", "TerminalSize", "Webhook"}

// finishSchemas applies two rules to every schema: a request may give null for an optional field, and an answer
// may gain fields in a later version.
func finishSchemas(registry huma.Registry) {
	schemas := registry.Map()
	schemas["Job"].Properties["metadata"].Type = huma.TypeObject
	schemas["Batch"].Properties["jobs"].MinItems = new(1)
	schemas["Batch"].Properties["jobs"].MaxItems = new(jobs.MaxBatchJobs)
	schemas["Network"].Required = nil
	for name, schema := range schemas {
		isInput := slices.Contains(inputSchemas, name)
		if !isInput {
			schema.AdditionalProperties = nil
		}
		for field, property := range schema.Properties {
			property.Nullable = false
			if !isInput {
				continue
			}
			if values, isMap := property.AdditionalProperties.(*huma.Schema); isMap {
				property.AdditionalProperties = orAbsent(values)
			}
			if !slices.Contains(schema.Required, field) {
				schema.Properties[field] = orAbsent(property)
			}
		}
	}
}

// orAbsent adds null, and to an enumeration the empty string.
func orAbsent(schema *huma.Schema) *huma.Schema {
	either := &huma.Schema{Description: schema.Description, AnyOf: []*huma.Schema{schema, {Type: "null"}}}
	schema.Description = ""
	if schema.Enum != nil {
		either.AnyOf = append(either.AnyOf, &huma.Schema{Type: huma.TypeString, MaxLength: new(0)})
	}
	return either
}
