package admit

import (
	"errors"
	"fmt"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// checkRoot refuses a job that needs root, if its tenant is denied that.
func checkRoot(tenant store.Tenant, job *jobs.Job) error {
	if !tenant.DenyRoot || !job.NeedsRoot() {
		return nil
	}
	return &jobs.FieldError{Field: "user", Problem: fmt.Sprintf(
		`any user but "job" needs root, which this tenant is denied; the operator allows it with `+"`kiln tenant update %s --deny-root=false`", tenant.Name)}
}

// explainIsolation names the field that keeps a job from a fleet of Docker workers. It returns other errors unchanged.
func explainIsolation(job *jobs.Job, err error) error {
	const remedy = "which the docker backend does not have, and no worker has another; start one with --backend gvisor or --backend firecracker"
	obstacle, ok := errors.AsType[*jobs.FieldError](err)
	switch {
	case !ok || obstacle.Field != "isolation" || job.Isolation != jobs.IsolationGVisor:
		return err
	case job.NeedsRoot():
		return &jobs.FieldError{Field: "user", Problem: `any user but "job" needs root, ` + remedy}
	case job.HasDisk():
		return &jobs.FieldError{Field: "writable", Problem: `"/" needs a disk, ` + remedy}
	}
	return err
}
