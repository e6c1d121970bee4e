package jobs

import (
	stdjson "encoding/json"
	"time"
)

// WebhookType says what a webhook reports.
type WebhookType string

// The types of event. Later versions may add to these.
const (
	WebhookJobDone   WebhookType = "job.done"
	WebhookBatchDone WebhookType = "batch.done"
	// WebhookAlert goes to the operator, and its data is an Alert.
	WebhookAlert WebhookType = "alert.raised"
	// WebhookJudge0 is a submission's callback, which has Judge0's method and body.
	WebhookJudge0 WebhookType = "judge0.callback"
)

// WebhookEvent is the body of a webhook.
type WebhookEvent struct {
	Type WebhookType `json:"type"`
	// Timestamp is when it happened, and is the same in every try.
	Timestamp time.Time `json:"timestamp"`
	// Data is a Result, a BatchStatus or an Alert. Its "omitted" names what was left out for size.
	Data stdjson.RawMessage `json:"data"`
}

// DeliveryState says whether a delivery is still being tried, and otherwise how it ended.
type DeliveryState string

// The states of a delivery. A redelivery makes it pending again.
const (
	DeliveryPending   DeliveryState = "pending"
	DeliveryDelivered DeliveryState = "delivered"
	DeliveryFailed    DeliveryState = "failed"
)

// Delivery is one event on its way to one URL.
type Delivery struct {
	ID        string        `json:"id" doc:"The webhook-id header of every try."`
	Type      WebhookType   `json:"type"`
	URL       string        `json:"url" doc:"Without its password, if it has one."`
	JobID     string        `json:"job_id,omitzero"`
	BatchID   string        `json:"batch_id,omitzero"`
	State     DeliveryState `json:"state" enum:"pending,delivered,failed"`
	CreatedAt time.Time     `json:"created_at"`
	NextTryAt time.Time     `json:"next_try_at,omitzero"`
	Tries     int           `json:"tries" doc:"Counts those under way, and those whose sender was lost."`
	History   []DeliveryTry `json:"history" doc:"The last 50 tries that ended, oldest first."`
}

// DeliveryTry is how one try went.
type DeliveryTry struct {
	Try        int       `json:"try"`
	Time       time.Time `json:"time"`
	DurationMS int64     `json:"duration_ms"`
	Status     int       `json:"status,omitzero" doc:"The receiver's HTTP status, if it answered."`
	Error      string    `json:"error,omitzero" doc:"Absent if the receiver took the event."`
}

// SigningSecrets are what a tenant's webhooks are signed with.
type SigningSecrets struct {
	Secret  string          `json:"secret"`
	Retired []RetiredSecret `json:"retired" doc:"Earlier secrets that still sign beside it."`
}

// RetiredSecret is a secret that was rotated out.
type RetiredSecret struct {
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"expires_at"`
}

// These are the default and the longest time for which a secret still signs after it was rotated out.
const (
	DefaultSecretOverlap = 24 * time.Hour
	MaxSecretOverlap     = 30 * 24 * time.Hour
)
