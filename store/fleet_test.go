package store_test

import (
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestABrokenImageRefusesNoJobAndEndsOneOnlyWhenAllHaveGivenUp(t *testing.T) {
	bare := store.Worker{Alive: true, Profile: store.Profile{Backend: jobs.IsolationGVisor, Resources: smallNeed.Resources}}
	good, broken := bare, bare
	good.Images, broken.Broken = smallNeed.Images, map[string]string{"base": "no disk"}
	gaveUp, retrying, tooWeak, restarting := broken, good, good, good
	gaveUp.Hopeless, retrying.Hopeless, tooWeak.Backend, restarting.Alive = smallNeed.Images, smallNeed.Images, jobs.IsolationDocker, false

	for name, c := range map[string]struct {
		fleet             store.Fleet
		refused, hopeless bool
	}{
		"no worker":                  {},
		"an unknown image":           {fleet: store.Fleet{bare}, refused: true},
		"broken once":                {fleet: store.Fleet{broken}},
		"all gave up":                {fleet: store.Fleet{retrying, gaveUp}, hopeless: true},
		"the others could never":     {fleet: store.Fleet{bare, tooWeak, gaveUp}, hopeless: true},
		"another still tries":        {fleet: store.Fleet{gaveUp, broken}},
		"a good one may come back":   {fleet: store.Fleet{gaveUp, restarting}},
		"the failures were long ago": {fleet: store.Fleet{retrying}},
	} {
		if obstacle, reason := c.fleet.Obstacle(smallNeed), c.fleet.Hopeless(smallNeed); (obstacle != nil) != c.refused || (reason != "") != c.hopeless {
			t.Errorf("%s: the obstacle is %v, and the reason to give up %q", name, obstacle, reason)
		}
	}
}
