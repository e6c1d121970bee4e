package admit

import (
	"context"
	"io"

	"example.com/kiln/store"
)

// WrittenBatch is like Batch, for JSON that the server writes itself. write ends before the batch is read, so
// it may call ReadBody: a submission must not wait for memory while it holds some.
func (g *Gate) WrittenBatch(ctx context.Context, caller store.Caller, idempotencyKey string, write func(io.Writer) error) (Receipt, error) {
	body := requestSpool{tenant: caller.Tenant.ID}
	defer body.Close()
	if err := write(&body); err != nil {
		return Receipt{}, asProblem(err)
	}
	return g.Batch(ctx, caller, idempotencyKey, body.reader())
}
