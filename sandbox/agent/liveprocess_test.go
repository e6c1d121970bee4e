package agent

import (
	"testing"

	"example.com/kiln/sandbox/wire"
)

func TestEndedProcessesAreKeptUntilTheyAreRead(t *testing.T) {
	for name, test := range map[string]struct {
		output *outputLog
		want   int
	}{
		"read":   {&outputLog{hadReader: true}, wire.MaxEndedProcesses},
		"unread": {&outputLog{end: 10}, wire.MaxEndedProcesses + wire.MaxProcesses},
		"large":  {&outputLog{end: 1 << 30}, wire.MaxEndedProcesses + maxUnreadBytes/wire.KeptOutputBytes},
	} {
		const running, last = 1, 1000
		var c children
		for pid := running; pid <= last; pid++ {
			c.live = append(c.live, &liveProcess{description: wire.Process{PID: pid}, output: test.output, ended: pid != running})
		}
		c.forgetEnded(last + 1)
		if len(c.live) != 1+test.want || c.live[0].description.PID != running || c.live[1].description.PID != last+1-test.want {
			t.Errorf("%s: %d are kept, want the running one and the latest %d", name, len(c.live), test.want)
		}
		c.forgetEnded(last)
		if p, _ := c.findLive(last); p != nil {
			t.Errorf("%s: a pid that is in use again still names the old process", name)
		}
	}
}
