package maintenance

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestContactIsSteadyAgainOneLeaseAfterAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const leaseSeconds = 8
		contact := NewContact(leaseSeconds * time.Second)
		if gap := contact.Note(); gap || !contact.Steady() {
			t.Fatal("the first call counts as the end of a gap")
		}
		time.Sleep(5 * time.Second)
		if contact.Steady() {
			t.Fatal("contact is steady during a gap")
		}
		for second := range 2 * leaseSeconds {
			gap := contact.Note()
			if gap != (second == 0) || contact.Steady() != (second > leaseSeconds) {
				t.Errorf("%d s after the gap, Note gives %v and Steady %v", second, gap, contact.Steady())
			}
			time.Sleep(time.Second)
		}
	})
}
