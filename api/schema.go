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
			objectOf("base64", &huma.Schema{Type: huma.TypeString, Pattern: "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}),
			blobSchema(),
		},
	}
	return registry
}

func schemaOf[T any](registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

func objectOf(name string, value *huma.Schema) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{name: value}, Required: []string{name}, AdditionalProperties: false}
}

func blobSchema() *huma.Schema {
	return objectOf("blob", &huma.Schema{Type: huma.TypeString, Pattern: digestPattern})
}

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
var inputSchemas = []string{"Job", "Batch", "Case", "Checker", "Limits", "Network", "Setup", "Webhook"}

// finishSchemas says what holds for every type: in a request null stands for an
// absent field, and an answer may gain fields in a later version.
func finishSchemas(registry huma.Registry) {
	schemas := registry.Map()
	schemas["Job"].Properties["metadata"].Type = huma.TypeObject
	schemas["Batch"].Properties["jobs"].MinItems = new(1)
	schemas["Batch"].Properties["jobs"].MaxItems = new(jobs.MaxBatchJobs)
	for name, schema := range schemas {
		isInput := slices.Contains(inputSchemas, name)
		if !isInput {
			schema.AdditionalProperties = nil
		}
		for field, property := range schema.Properties {
			property.Nullable = false
			if isInput && !slices.Contains(schema.Required, field) {
				schema.Properties[field] = &huma.Schema{Description: property.Description, AnyOf: []*huma.Schema{property, {Type: "null"}}}
				property.Description = ""
			}
		}
	}
}
