package api

import (
	"context"
	"net/http"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

func (s *Server) addDeliveryRoutes() {
	handle(s, route{
		id: "list-deliveries", method: http.MethodGet, path: "/v1/deliveries", scope: store.ScopeRead, summary: "List webhook deliveries, newest first",
	}, s.listDeliveries)
	handle(s, route{
		id: "get-delivery", method: http.MethodGet, path: "/v1/deliveries/{id}", scope: store.ScopeRead, summary: "Get a webhook delivery and its tries",
	}, func(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Delivery], error) {
		return reply(s.store.Delivery(ctx, r.tenant(), in.ID))
	})
	handle(s, route{
		id: "redeliver", method: http.MethodPost, path: "/v1/deliveries/{id}/redeliver", scope: store.ScopeSubmit,
		summary: "Send an event again now, under the same id",
	}, s.redeliver)
	handle(s, route{
		id: "get-webhook-secret", method: http.MethodGet, path: "/v1/webhook-secret", scope: store.ScopeAdmin,
		summary: "Get the secrets that sign the tenant's webhooks",
	}, func(ctx context.Context, r *request, _ *struct{}) (*answer[jobs.SigningSecrets], error) {
		return reply(s.store.SigningSecrets(ctx, r.tenant()))
	})
	handle(s, route{
		id: "rotate-webhook-secret", method: http.MethodPost, path: "/v1/webhook-secret/rotate", scope: store.ScopeAdmin,
		summary: "Make a new signing secret",
	}, func(ctx context.Context, r *request, in *rotateInput) (*answer[jobs.SigningSecrets], error) {
		return reply(s.store.RotateWebhookSecret(ctx, r.caller, time.Duration(in.OverlapSeconds)*time.Second))
	})
}

type rotateInput struct {
	OverlapSeconds int `query:"overlap_seconds" minimum:"0" maximum:"2592000" default:"86400" doc:"How long earlier secrets go on signing beside the new one."`
}

type listDeliveriesInput struct {
	PageParams
	JobID   string `query:"job_id"`
	BatchID string `query:"batch_id" doc:"The batch's own event, and its jobs'."`
	Type    string `query:"type"`
	State   string `query:"state" enum:"pending,delivered,failed"`
}

type deliveryList struct {
	Deliveries []jobs.Delivery `json:"deliveries"`
	NextCursor string          `json:"next_cursor,omitzero" doc:"Absent on the last page."`
}

func (s *Server) listDeliveries(ctx context.Context, r *request, in *listDeliveriesInput) (*answer[deliveryList], error) {
	deliveries, next, err := s.store.Deliveries(ctx, r.tenant(), store.DeliveryFilter{
		JobID: in.JobID, BatchID: in.BatchID, Type: jobs.WebhookType(in.Type), State: jobs.DeliveryState(in.State),
	}, in.page())
	return reply(deliveryList{Deliveries: deliveries, NextCursor: next}, err)
}

func (s *Server) redeliver(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Delivery], error) {
	delivery, err := s.store.Redeliver(ctx, r.tenant(), r.caller.Actor(), in.ID)
	if err == nil {
		s.gate.Bus.Publish(notify.Outbox)
	}
	if !r.mayRead() {
		// A URL may hold a receiver's token.
		delivery.URL, delivery.History = "", nil
	}
	return reply(delivery, err)
}
