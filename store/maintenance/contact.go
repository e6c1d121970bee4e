package maintenance

import (
	"sync"
	"time"
)

// Contact records when a node has reached Postgres. It is safe for concurrent use.
//
// If this node could not reach Postgres, perhaps no worker could. An expired lease then does
// not show that its worker is lost, until the worker has had a whole lease in which to renew it.
type Contact struct {
	lease time.Duration

	mu sync.Mutex
	// last is the time of the last call that worked, and resumed is the end of the last gap.
	last, resumed time.Time
}

// NewContact returns a Contact that counts half a lease without a call as a gap.
func NewContact(lease time.Duration) *Contact { return &Contact{lease: lease} }

// Note records a call that has just worked, and reports whether it ends a gap.
func (c *Contact) Note() (endsGap bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	endsGap = !c.last.IsZero() && now.Sub(c.last) > c.lease/2
	if endsGap {
		c.resumed = now
	}
	c.last = now
	return endsGap
}

// Steady reports whether the node is in contact now, and has had no gap within the last lease.
func (c *Contact) Steady() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.last) < c.lease/2 && time.Since(c.resumed) > c.lease
}
