package jobs

import (
	"strings"
	"time"
)

// AuditEvent is one row of the audit log.
type AuditEvent struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Kind    AuditKind `json:"kind"`
	Tenant  string    `json:"tenant,omitzero"`
	JobID   string    `json:"job_id,omitzero"`
	BatchID string    `json:"batch_id,omitzero"`
	Attempt int       `json:"attempt,omitzero"`
	// Actor is the key or the worker that acted.
	Actor string `json:"actor,omitzero"`
	// Detail never holds a job's contents or secrets, only their hashes. Its strings may hold any bytes.
	Detail map[string]any `json:"detail,omitzero"`
}

// AuditKind says what an audit event records.
type AuditKind string

// The events in the life of a job.
const (
	AuditSubmitted     AuditKind = "submitted"
	AuditClaimed       AuditKind = "claimed"
	AuditSandbox       AuditKind = "sandbox"
	AuditCommand       AuditKind = "command"
	AuditKilled        AuditKind = "killed"
	AuditEgressAllowed AuditKind = "egress_allowed"
	AuditEgressDenied  AuditKind = "egress_denied"
	AuditSetupCached   AuditKind = "setup_cached"
	AuditRequeued      AuditKind = "requeued"
	AuditCancelled     AuditKind = "cancel_requested"
	AuditFinished      AuditKind = "finished"
)

// AuditStep records, in the trail of a held sandbox, that a step was sent to it.
const AuditStep AuditKind = "step"

// The other events in the life of a held sandbox.
const (
	AuditPaused      AuditKind = "paused"
	AuditResumed     AuditKind = "resumed"
	AuditLifetimeSet AuditKind = "lifetime_set"
	AuditHandedOver  AuditKind = "handed_over"
)

// The audit events of snapshots.
const (
	AuditSnapshotTaken   AuditKind = "snapshot_taken"
	AuditSnapshotDeleted AuditKind = "snapshot_deleted"
)

// The audit events of images and registries.
const (
	AuditImageAdded   AuditKind = "image_added"
	AuditImageRemoved AuditKind = "image_removed"
	AuditLoginSet     AuditKind = "registry_login_set"
	AuditLoginDeleted AuditKind = "registry_login_deleted"
)

// AuditFile records that the owner of a held sandbox reads or changes one of its files, apart from any step.
const AuditFile AuditKind = "file"

// The audit events of webhooks and alerts.
const (
	AuditRedelivery    AuditKind = "redelivery_requested"
	AuditSecretRotated AuditKind = "webhook_secret_rotated"
	AuditAlert         AuditKind = "alert"
)

// SplitAuditKinds splits each of the lists at commas and spaces, and returns all the kinds in them.
func SplitAuditKinds(lists []string) (kinds []AuditKind) {
	for _, kind := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		kinds = append(kinds, AuditKind(kind))
	}
	return kinds
}
