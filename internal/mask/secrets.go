package mask

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// OfSecrets returns the set of the forms in which a job may print these values. It is nil if none is more than white space.
func OfSecrets(values []string) *Set {
	var forms []string
	for _, value := range values {
		// A key read from a file ends in a line break that the job may well strip.
		value = strings.TrimSpace(value)
		if value == "" {
			continue
		}
		forms = append(forms, value)
		// Programs print JSON, and a kernel's output travels in it.
		if quoted, err := jsontext.AppendQuote(nil, value); err == nil && len(quoted) > len(value)+len(`""`) {
			forms = append(forms, string(quoted[1:len(quoted)-1]))
		}
	}
	if forms == nil {
		return nil
	}
	return NewSet(forms)
}
