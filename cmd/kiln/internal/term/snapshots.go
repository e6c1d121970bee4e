package term

import (
	"fmt"
	"strconv"

	"example.com/kiln/jobs"
)

// SnapshotColumns are those of `kiln snapshot`.
var SnapshotColumns = Columns[jobs.Snapshot]{
	header: []string{"SNAPSHOT", "NAME", "PROCESSES", "SIZE", "CREATED", "EXPIRES"},
	cells: func(s jobs.Snapshot) []string {
		size := fmt.Sprintf("%.1f MB", float64(s.Bytes)/(1<<20))
		return []string{s.ID, Shorten(s.Name, 32), strconv.FormatBool(s.Processes), size, LocalTime(s.CreatedAt), LocalTime(s.ExpiresAt)}
	},
}
