package admit

import (
	"fmt"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

// checkNetworks refuses a job that asks to reach more than its tenant may.
func checkNetworks(tenant store.Tenant, job *jobs.Job) error {
	if err := checkNetwork(tenant, "network.allow", job.Network); err != nil || job.Setup == nil {
		return err
	}
	return checkNetwork(tenant, "setup.network.allow", job.Setup.Network)
}

func checkNetwork(tenant store.Tenant, field string, network *jobs.Network) error {
	if network == nil {
		return nil
	}
	asked, err := egress.ParseAllowlist(network.Allow)
	if err != nil {
		return &jobs.FieldError{Field: field, Problem: err.Error()}
	}
	allowed, err := egress.ParseAllowlist(tenant.NetworkAllow)
	if err != nil {
		return fmt.Errorf("the allowlist of tenant %s: %w", tenant.Name, err)
	}
	if rule, outside := asked.Outside(allowed); outside {
		return &jobs.FieldError{Field: field, Problem: fmt.Sprintf(
			"%q is outside the tenant's allowlist; the operator sets that with `kiln tenant update %s --network-allow`", rule, tenant.Name)}
	}
	return nil
}
