package sandbox

import "time"

// Settle waits for the spares to start, and makes them look as if they had waited long.
func (p *Pool) Settle() {
	p.WaitForSpares()
	for _, s := range p.spares {
		s.started.Store(&time.Time{})
	}
}
