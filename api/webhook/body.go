package webhook

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const (
	// MaxBodyBytes is the size past which a result's bulky fields are left out.
	MaxBodyBytes = 256 << 10
	// Fields up to smallFieldBytes are never left out: together they cannot come near MaxBodyBytes.
	smallFieldBytes = 1 << 10
)

var encoding = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// render returns what to send. What it reads no longer changes, so every try sends the same bytes.
func (s *Sender) render(ctx context.Context, delivery store.ClaimedDelivery) (method string, body []byte, err error) {
	var data any = jsontext.Value(delivery.Data)
	var omitted []string
	switch delivery.Type {
	case jobs.WebhookBatchDone:
		if data, err = s.Store.Batch(ctx, delivery.TenantID, delivery.BatchID); err != nil {
			return "", nil, err
		}
	case jobs.WebhookJobDone, jobs.WebhookJudge0:
		result, err := s.Store.Result(ctx, delivery.TenantID, delivery.JobID)
		if err != nil {
			return "", nil, err
		}
		if delivery.Type == jobs.WebhookJudge0 {
			body, err = s.Judge0(result)
			return http.MethodPut, body, err
		}
		omitted = dropOversized(&result.Outcome)
		data = result
	}
	event := jobs.WebhookEvent{Type: delivery.Type, Timestamp: delivery.CreatedAt}
	if event.Data, err = json.Marshal(data, encoding); err != nil {
		return "", nil, err
	}
	body, err = fit(event, omitted)
	return http.MethodPost, body, err
}

// fit encodes an event within MaxBodyBytes. It leaves out the fields of its data that are named
// in omitted, then the largest of the rest, and the caller's metadata only if that is not enough.
func fit(event jobs.WebhookEvent, omitted []string) ([]byte, error) {
	if len(omitted) == 0 && len(event.Data) <= MaxBodyBytes {
		if body, err := json.Marshal(event, encoding); err != nil || len(body) <= MaxBodyBytes {
			return body, err
		}
	}
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(event.Data, &fields, encoding); err != nil {
		return nil, err
	}
	const envelopeBytes = 1 << 10
	for _, name := range omitted {
		delete(fields, name)
	}
	for size := len(event.Data) + envelopeBytes; size > MaxBodyBytes; {
		name := largestField(fields)
		if name == "" {
			break
		}
		// A stream's text and its exact bytes are left out together, or the receiver would take the text for
		// exact.
		for _, name := range streamFields(name) {
			if value, present := fields[name]; present {
				size, omitted = size-len(value), append(omitted, name)
				delete(fields, name)
			}
		}
	}
	slices.Sort(omitted)
	var err error
	if fields["omitted"], err = json.Marshal(omitted); err != nil {
		return nil, err
	}
	if event.Data, err = json.Marshal(fields, encoding); err != nil {
		return nil, err
	}
	return json.Marshal(event, encoding)
}

func largestField(fields map[string]jsontext.Value) (found string) {
	for name, value := range fields {
		size, most := len(value), len(fields[found])
		if name != "metadata" && size > smallFieldBytes && (size > most || size == most && name < found) {
			found = name
		}
	}
	if found == "" && len(fields["metadata"]) > smallFieldBytes {
		return "metadata"
	}
	return found
}

func streamFields(name string) []string {
	for _, pair := range [][]string{{"stdout", "stdout_base64"}, {"stderr", "stderr_base64"}} {
		if slices.Contains(pair, name) {
			return pair
		}
	}
	return []string{name}
}
