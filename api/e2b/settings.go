package e2b

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// settings is what a sandbox keeps of how it was created. It is stored, so its JSON may only grow.
type settings struct {
	Defaults protocol.Defaults `json:"defaults"`
	Limits   jobs.Limits       `json:"limits"`
	// Timeout is the one that it was created with, in seconds.
	Timeout       int64   `json:"timeout"`
	AllowInternet *bool   `json:"allow_internet,omitzero"`
	Network       network `json:"network"`
	// AutoPauseMemory is read by store.ClaimE2BPauses too.
	AutoPauseMemory bool `json:"auto_pause_memory"`
	AutoResume      bool `json:"auto_resume"`
	// RetentionSeconds is how long it may stay paused.
	RetentionSeconds int64 `json:"retention_seconds"`
}

// maxRetention is the longest that a snapshot is kept.
const maxRetention = int64(30 * 24 * time.Hour / time.Second)

func settingsOf(box store.E2BSandbox) (s settings, err error) {
	if err := json.Unmarshal(box.Settings, &s); err != nil {
		return s, fmt.Errorf("read the settings of sandbox %s: %w", box.ID, err)
	}
	return s, nil
}

// network is the option of that name.
type network struct {
	AllowOut           []string `json:"allowOut,omitzero"`
	DenyOut            []string `json:"denyOut,omitzero"`
	AllowPublicTraffic *bool    `json:"allowPublicTraffic,omitzero"`
	MaskRequestHost    string   `json:"maskRequestHost,omitzero"`
}

// allowlist returns what a sandbox may reach. E2B's open internet is all that the tenant may, and a sandbox
// with allowOut reaches that alone. Admission refuses whatever lies outside the tenant's own allowlist.
func (s settings) allowlist(tenant store.Tenant) (*jobs.Network, error) {
	allow, denied := s.Network.AllowOut, s.Network.DenyOut
	switch {
	case slices.ContainsFunc(allow, isEverything):
		allow = tenant.NetworkAllow
	case len(allow) > 0, isFalse(s.AllowInternet), slices.ContainsFunc(denied, isEverything):
	case len(denied) > 0:
		return nil, protocol.Unsupported("network.denyOut", "deny 0.0.0.0/0, and name what it may reach in allowOut")
	default:
		allow = tenant.NetworkAllow
	}
	if len(allow) == 0 {
		return nil, nil
	}
	return &jobs.Network{Allow: allow}, nil
}

func isEverything(entry string) bool {
	addresses, err := netip.ParsePrefix(entry)
	return err == nil && addresses.Bits() == 0 && addresses.Addr().Is4()
}
