package client

import (
	"context"
	"iter"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/kiln/jobs"
)

// DeliveryFilter selects webhook deliveries. A field that is not set matches every delivery.
type DeliveryFilter struct {
	JobID string
	// BatchID matches the batch's own event, and the events of its jobs.
	BatchID string
	Type    jobs.WebhookType
	State   jobs.DeliveryState
}

// Deliveries yields the tenant's webhook deliveries, newest first.
func (c *Client) Deliveries(ctx context.Context, filter DeliveryFilter) iter.Seq2[jobs.Delivery, error] {
	return listOf[jobs.Delivery](ctx, c, "/v1/deliveries", "deliveries", map[string]string{
		"job_id": filter.JobID, "batch_id": filter.BatchID, "type": string(filter.Type), "state": string(filter.State),
	})
}

func deliveryPath(id string) string { return "/v1/deliveries/" + segment(id) }

// Delivery returns a delivery with its tries. id is the webhook-id that its receiver saw.
func (c *Client) Delivery(ctx context.Context, id string) (jobs.Delivery, error) {
	return call[jobs.Delivery](ctx, c, get(deliveryPath(id), nil))
}

// Redeliver asks the server to send an event again now, under the same id.
func (c *Client) Redeliver(ctx context.Context, id string) (jobs.Delivery, error) {
	return call[jobs.Delivery](ctx, c, request{method: http.MethodPost, path: deliveryPath(id) + "/redeliver"})
}

// WebhookSecret returns the secrets that sign the tenant's webhooks. The key needs the scope admin.
func (c *Client) WebhookSecret(ctx context.Context) (jobs.SigningSecrets, error) {
	return call[jobs.SigningSecrets](ctx, c, get("/v1/webhook-secret", nil))
}

// RotateWebhookSecret makes a new signing secret. For at most overlap, webhooks are signed with the earlier
// secrets too. The key needs the scope admin.
func (c *Client) RotateWebhookSecret(ctx context.Context, overlap time.Duration) (jobs.SigningSecrets, error) {
	query := url.Values{"overlap_seconds": {strconv.Itoa(int(math.Ceil(overlap.Seconds())))}}
	return call[jobs.SigningSecrets](ctx, c, request{method: http.MethodPost, path: "/v1/webhook-secret/rotate", query: query})
}
