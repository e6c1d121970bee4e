package judge0

import (
	"errors"
	"net/http"
	"time"

	"example.com/kiln/jobs"
)

const (
	maxBatchSize = 20
	// maxWait bounds wait=true.
	maxWait = 30 * time.Minute
)

type created struct {
	Token string `json:"token"`
	// Error says why a submission that was waited for cannot be shown.
	Error string `json:"error,omitzero"`
}

// submit returns a job's id, or else its submission's faults.
func (h *handler) submit(r request, b body) (string, faults, error) {
	job, found := h.translate(b, r.flag("base64_encoded"))
	if len(found) > 0 {
		return "", found, nil
	}
	receipt, err := h.Gate.JobReportedAs(r.Context(), r.caller, "", job, jobs.WebhookJudge0)
	if problem, ok := errors.AsType[*jobs.Problem](err); ok && problem.Status == http.StatusBadRequest {
		return "", faultsOf(problem), nil
	}
	return receipt.ID, nil, err
}

// submitOne reads and submits the body. It checks the view first, which a form may choose.
func (h *handler) submitOne(r request) (view, string, faults, error) {
	b, release, err := readBody(r)
	if err != nil {
		return view{}, "", nil, err
	}
	defer release()
	b.form.addParameters(r.parameters)
	v, err := h.newView(r)
	if err != nil {
		return view{}, "", nil, err
	}
	id, found, err := h.submit(r, b)
	return v, id, found, err
}

func (h *handler) create(r request) (int, any, error) {
	view, id, found, err := h.submitOne(r)
	switch {
	case err != nil:
		return 0, nil, err
	case found != nil:
		return http.StatusUnprocessableEntity, found, nil
	case !r.flag("wait"):
		return http.StatusCreated, created{Token: tokenOf(id)}, nil
	}
	result, err := h.Watcher.Job(r.Context(), r.caller.Tenant.ID, id, maxWait)
	if err != nil {
		return 0, nil, err
	}
	if result.State != jobs.StateDone {
		// A trainer would score "In Queue" as a failure.
		return 0, nil, refusal(http.StatusServiceUnavailable, "the wait was cut short; submission %s goes on, so read it by that token", tokenOf(id))
	}
	shown, err := view.show(result)
	if errors.Is(err, errNotText) {
		return http.StatusCreated, created{Token: tokenOf(id), Error: err.Error()}, nil
	}
	return http.StatusCreated, shown, err
}

func (h *handler) createBatch(r request) (int, any, error) {
	b, release, err := readBody(r)
	if err != nil {
		return 0, nil, err
	}
	defer release()
	b.form.addParameters(r.parameters)
	submissions, err := b.batch()
	if err != nil {
		return 0, nil, err
	}
	if err := checkBatchSize(len(submissions)); err != nil {
		return 0, nil, err
	}
	var items []any
	var ids []string
	for _, submission := range submissions {
		id, found, err := h.submit(r, submission)
		switch {
		case err != nil:
			// The client gets no token, so nobody would read these.
			for _, id := range ids {
				_ = h.Gate.CancelJob(r.Context(), r.caller, id)
			}
			return 0, nil, err
		case found != nil:
			items = append(items, found)
		default:
			items, ids = append(items, created{Token: tokenOf(id)}), append(ids, id)
		}
	}
	if len(ids) == 0 {
		return http.StatusUnprocessableEntity, items, nil
	}
	return http.StatusCreated, items, nil
}

func checkBatchSize(size int) error {
	if size == 0 || size > maxBatchSize {
		return refusal(http.StatusBadRequest, "a batch must have from 1 to %d submissions", maxBatchSize)
	}
	return nil
}

// A token is a job's id, a version 7 UUID, marked as version 4: Judge0's SDK checks that.
const versionOffset = 14

func tokenOf(id string) string { return withVersion(id, '4') }

func idOf(token string) string { return withVersion(token, '7') }

func withVersion(uuid string, version byte) string {
	if len(uuid) <= versionOffset {
		return uuid
	}
	return uuid[:versionOffset] + string(version) + uuid[versionOffset+1:]
}
