package main

import (
	"context"
	"iter"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// outbox is one owner's webhook deliveries. A client is its tenant's.
type outbox interface {
	Deliveries(ctx context.Context, filter client.DeliveryFilter) iter.Seq2[jobs.Delivery, error]
	Delivery(ctx context.Context, id string) (jobs.Delivery, error)
	Redeliver(ctx context.Context, id string) (jobs.Delivery, error)
}

// alertOutbox is the operator's. Alerts name every tenant, so no key reaches them.
type alertOutbox struct{ db *store.Store }

func (o alertOutbox) Deliveries(ctx context.Context, filter client.DeliveryFilter) iter.Seq2[jobs.Delivery, error] {
	return eachOf(store.Pages(func(page store.Page) ([]jobs.Delivery, string, error) {
		return o.db.Deliveries(ctx, store.Operator, store.DeliveryFilter(filter), page)
	}))
}

func (o alertOutbox) Delivery(ctx context.Context, id string) (jobs.Delivery, error) {
	return o.db.Delivery(ctx, store.Operator, id)
}

func (o alertOutbox) Redeliver(ctx context.Context, id string) (jobs.Delivery, error) {
	return o.db.Redeliver(ctx, store.Operator, "operator", id)
}
