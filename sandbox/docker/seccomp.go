package docker

import (
	"encoding/json"
	"sync"

	"example.com/kiln/sandbox/seccomp"
)

var (
	sandboxSeccomp = sync.OnceValues(func() (string, error) { return seccompProfile() })
	// The job can make this call too, and the kernel refuses it for want of a capability.
	writableSeccomp = sync.OnceValues(func() (string, error) { return seccompProfile("mount") })
)

func seccompProfile(alsoAllowed ...string) (string, error) {
	profile, err := seccomp.Profile(alsoAllowed...)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(profile)
	return string(text), err
}
