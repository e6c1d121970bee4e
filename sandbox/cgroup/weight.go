package cgroup

// Weight is a group's share of the CPU against its siblings, when they compete.
type Weight struct{ v1, v2 string }

var (
	// WeightLeast leaves a group only the time that its siblings do not want.
	WeightLeast = Weight{"2", "1"}
	// WeightDefault is what the kernel gives a new group.
	WeightDefault = Weight{"1024", "100"}
	// WeightHigh is what NewChild gives. Two hundred busy siblings with WeightLeast take at most a fiftieth from it.
	WeightHigh = Weight{"65536", "10000"}
)

// SetWeight changes the group's weight.
func (g *Group) SetWeight(weight Weight) error {
	if g.Unified {
		return g.write(cpu, "cpu.weight", weight.v2)
	}
	return g.write(cpu, "cpu.shares", weight.v1)
}

// SetBackground gives the group WeightLeast, or else usual.
func (g *Group) SetBackground(background bool, usual Weight) error {
	if background {
		return g.SetWeight(WeightLeast)
	}
	return g.SetWeight(usual)
}
