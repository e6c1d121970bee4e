package admin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// Outbox is the webhook deliveries of one owner. A *client.Client is the Outbox of its tenant.
type Outbox interface {
	Deliveries(ctx context.Context, filter client.DeliveryFilter) iter.Seq2[jobs.Delivery, error]
	Delivery(ctx context.Context, id string) (jobs.Delivery, error)
	Redeliver(ctx context.Context, id string) (jobs.Delivery, error)
}

// AlertOutbox returns the operator's deliveries. Alerts may name any tenant, so no API key can read them.
func AlertOutbox(db *store.Store) Outbox { return alertOutbox{db} }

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

// FailedDeliveries returns the ids of the deliveries that were given up.
func FailedDeliveries(ctx context.Context, outbox Outbox) ([]string, error) {
	var ids []string
	for delivery, err := range outbox.Deliveries(ctx, client.DeliveryFilter{State: jobs.DeliveryFailed}) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, delivery.ID)
	}
	return ids, nil
}

// ExplainDelivery turns either outbox's "not found" into bad input. Other errors stay as they are.
func ExplainDelivery(id string, err error) error {
	problem, isProblem := errors.AsType[*jobs.Problem](err)
	if isProblem && problem.Status == http.StatusNotFound || errors.Is(err, store.ErrNotFound) {
		return exit.BadInput(fmt.Errorf("there is no delivery %q; `kiln webhook list` shows them", id))
	}
	return err
}
