package jobs

// Mismatch says where a program's stdout first differs from what was expected, by the job's own rule of comparison.
type Mismatch struct {
	Expected Excerpt `json:"expected"`
	Actual   Excerpt `json:"actual"`
}

// Excerpt is a place in an output, with the bytes around it. Each of its three parts has at most ExcerptBytes.
type Excerpt struct {
	Offset int `json:"offset" doc:"The number of bytes before the place."`
	Line   int `json:"line" doc:"From 1."`
	// Ended says that the output has no more lines or tokens there.
	Ended     bool   `json:"ended,omitzero"`
	Before    []byte `json:"before,omitzero"`
	Differing []byte `json:"differing,omitzero" doc:"The token, or the rest of the line."`
	After     []byte `json:"after,omitzero"`
}

// ExcerptBytes bounds each part of an Excerpt.
const ExcerptBytes = 120
