package runner

import (
	"strconv"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
)

func TestManyDestinationsOverManyCasesMakeFewEvents(t *testing.T) {
	const each = 100_000
	a := &attempt{audited: newAuditState()}
	costtest.Within(t, 8*costtest.MiB, func() {
		for i := range each {
			a.auditConnections(purposeRun, egress.Decision{Destination: strconv.Itoa(i), Count: 1, Bytes: 1})
			a.auditConnections(purposeRun, egress.Decision{Destination: strconv.Itoa(i), Count: 1, Denied: "not allowed"})
		}
	})
	if len(a.run.Events) != maxEgressEvents+2 {
		t.Errorf("there are %d events", len(a.run.Events))
	}
	counts := map[jobs.AuditKind]int64{}
	var bytes int64
	for _, event := range a.run.Events {
		counts[event.Kind] += event.Detail["count"].(int64)
		moved, _ := event.Detail["bytes"].(int64)
		bytes += moved
	}
	if counts[jobs.AuditEgressAllowed] != each || counts[jobs.AuditEgressDenied] != each || bytes != each {
		t.Errorf("the events count %v and %d bytes", counts, bytes)
	}
}

func TestRepeatedCommandsShareAnEventUntilSomethingElseHappens(t *testing.T) {
	a := &attempt{audited: newAuditState()}
	check := sandbox.Command{Argv: []string{"check"}}
	for i := range 3 {
		a.auditCommand(purposeRun, "", sandbox.Command{Argv: []string{"run", strconv.Itoa(i)}})
		a.auditCommand(purposeCheck, "", check)
	}
	a.auditKill(purposeRun, sandbox.Result{Crashed: true}, nil)
	a.auditCommand(purposeCheck, "", check)
	if events := a.run.Events; len(events) != 6 || events[1].Detail["runs"] != 3 || events[5].Detail["runs"] != 1 {
		t.Errorf("events: %+v", events)
	}
}
