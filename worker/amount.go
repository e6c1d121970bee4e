package worker

import (
	"math"

	"example.com/kiln/store"
)

// amount is a quantity of a worker's capacity. It has whole numbers, so that releasing it undoes taking it exactly.
type amount struct{ slots, milliCPUs, memoryBytes, gpus, diskBytes int64 }

var (
	// wholeWorker fits only on an idle worker, and nothing fits beside it.
	wholeWorker = amount{slots: math.MaxInt32}
	// smallestJob is no more than any job needs.
	smallestJob = amount{slots: 1, milliCPUs: 1, memoryBytes: 1}
)

func amountOf(slots int, r store.Resources) amount {
	return amount{int64(slots), int64(math.Round(r.CPUs * 1000)), r.MemoryBytes, int64(r.GPUs), r.DiskBytes}
}

func (a amount) plus(b amount) amount {
	return amount{a.slots + b.slots, a.milliCPUs + b.milliCPUs, a.memoryBytes + b.memoryBytes, a.gpus + b.gpus, a.diskBytes + b.diskBytes}
}

func (a amount) minus(b amount) amount {
	return amount{a.slots - b.slots, a.milliCPUs - b.milliCPUs, a.memoryBytes - b.memoryBytes, a.gpus - b.gpus, a.diskBytes - b.diskBytes}
}

func (a amount) within(limit amount) bool {
	return a.slots <= limit.slots && a.milliCPUs <= limit.milliCPUs && a.memoryBytes <= limit.memoryBytes && a.gpus <= limit.gpus && a.diskBytes <= limit.diskBytes
}

func (a amount) capacity() store.Capacity {
	return store.Capacity{Slots: int(a.slots), Resources: store.Resources{CPUs: float64(a.milliCPUs) / 1000, MemoryBytes: a.memoryBytes, GPUs: int(a.gpus), DiskBytes: a.diskBytes}}
}
