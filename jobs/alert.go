package jobs

// AlertCause is a kind of incident that raises an alert when one tenant's jobs repeat it.
type AlertCause string

// The causes. The first two count jobs, and the last counts connections.
const (
	CauseTimeouts      AlertCause = "timeouts"
	CauseKills         AlertCause = "kills"
	CauseEgressDenials AlertCause = "egress_denials"
)

// AlertCauses lists the causes.
var AlertCauses = []AlertCause{CauseTimeouts, CauseKills, CauseEgressDenials}

// Alert says that one tenant's jobs have repeated an incident.
type Alert struct {
	Tenant        string     `json:"tenant"`
	Cause         AlertCause `json:"cause"`
	Count         int64      `json:"count"`
	Threshold     int64      `json:"threshold"`
	WindowSeconds float64    `json:"window_seconds"`
	// Jobs holds the ids of a few of the latest jobs with the incident.
	Jobs []string `json:"jobs"`
}
