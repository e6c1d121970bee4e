package jobs

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Sandbox describes a held sandbox. Its whole result is that of the job with the same id.
type Sandbox struct {
	Progress
	Paused    bool      `json:"paused,omitzero" doc:"It is saved on its worker's disk, and resumes when it is next used."`
	ExpiresAt time.Time `json:"expires_at,omitzero" doc:"When its life ends. Absent until it has opened or its lifetime was set, and once it is done."`
	Status    Status    `json:"status,omitzero" doc:"How it ended, once it is done."`
	Message   string    `json:"message,omitzero"`

	// These are as the sandbox was opened, with the defaults filled in.
	Language    string `json:"language,omitzero"`
	Image       string `json:"image"`
	User        string `json:"user,omitzero"`
	Workdir     string `json:"workdir,omitzero"`
	Limits      Limits `json:"limits"`
	IdleSeconds Amount `json:"idle_seconds"`
}

// MarshalJSON accepts the same text as Result.MarshalJSON does.
func (s Sandbox) MarshalJSON() ([]byte, error) {
	type fields Sandbox
	return json.Marshal(fields(s), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// maxLifeSeconds is the longest life that a held sandbox may be given at one time, by default.
const maxLifeSeconds = 24 * 3600

// MaxSandboxSeconds returns the maximum of a held sandbox's limits.total_seconds, and of a lifetime that is set later.
// It is at least 24 hours, unless the maximum of total_seconds has been set below its default.
func (r Rules) MaxSandboxSeconds() Amount {
	most := r.Maximums.Over(DefaultMaximums).TotalSeconds
	if most < DefaultMaximums.TotalSeconds {
		return most
	}
	return max(most, maxLifeSeconds)
}
