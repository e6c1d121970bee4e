package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

// site is a browser that is signed in to a stack, through nginx with TLS.
type site struct {
	*browser
	stack    *kilntest.Stack
	kiln     *client.Client
	registry *registrytest.Registry
}

func TestTheDashboardTellsTheTruth(t *testing.T) {
	kilntest.NeedSandboxes(t)
	registry := registrytest.Start(t, true)
	stack := kilntest.UpWith(t, []string{"SSL_CERT_FILE=" + registry.CertFile}, "--slots", "1", "--webhook-allow", "127.0.0.1/32", "--registry-allow", registry.Host)
	b := newBrowser(t)
	b.do(chromedp.Navigate(stack.BehindNginx(t).URL))
	b.sees("h1", "Sign in")
	b.press(stack.Vars["KILN_TOKEN"] + kb.Enter)
	b.sees("h1", "Overview")

	for _, test := range []struct {
		name string
		run  func(site)
	}{
		{"a stalled queue, and what was cancelled", site.stalledAndCancelled},
		{"finding", site.finding},
		{"going back", site.goingBack},
		{"a dialog does not outlast its page", site.dialogs},
		{"deliveries", site.deliveries},
		{"outcomes", site.outcomes},
		{"mismatches", site.mismatches},
		{"cases", site.cases},
		{"long texts", site.longTexts},
		{"failing requests", site.failingRequests},
		{"live updates", site.liveUpdates},
		{"sandboxes and snapshots", site.sandboxes},
		{"the terminal's screen", site.screen},
		{"images", site.images},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(site{&browser{t: t, ctx: b.ctx}, stack, stack.Client, registry})
		})
	}
}

func bash(code string) jobs.Job { return jobs.Job{Language: "bash", Code: jobs.Text(code)} }

// endless returns a job that runs until it is cancelled.
func endless(name string) jobs.Job {
	return jobs.Job{Name: name, Command: []string{"sleep", "1800"}, Limits: jobs.Limits{WallSeconds: 1800}}
}

// start submits a job, which is cancelled when the test ends.
func (s site) start(job jobs.Job) string {
	id := must(s.kiln.Submit(s.ctx, job)).ID
	s.t.Cleanup(func() { must(s.kiln.Cancel(s.ctx, id)) })
	return id
}

// show runs a job, and opens its page.
func (s site) show(job jobs.Job) {
	s.t.Helper()
	id := must(s.kiln.Run(s.ctx, job)).ID
	s.open("/jobs/" + id)
	s.sees(".subtitle", id)
}

// cancelledBatch submits copies of an endless job, and cancels them.
func (s site) cancelledBatch(name string, count int) string {
	batch := jobs.Batch{Name: name}
	for i := range count {
		batch.Jobs = append(batch.Jobs, endless(fmt.Sprint(name, " ", i)))
	}
	id := must(s.kiln.SubmitBatch(s.ctx, batch)).ID
	must(s.kiln.CancelBatch(s.ctx, id))
	return must(s.kiln.WaitBatch(s.ctx, id)).ID
}

func (s site) lacks(selector, text string) {
	s.t.Helper()
	if evaluate[bool](s.browser, "Boolean("+finding(selector, text)+")") {
		s.t.Errorf("%s has %q", selector, text)
	}
}

// interceptFetch puts the body of a function(url, options, real) in the place of fetch, until the test ends.
func (s site) interceptFetch(body string) {
	evaluate[bool](s.browser, `window.realFetch ??= fetch; fetch = (url, options) => ((url, options, real) => {`+body+`})(String(url), options, () => realFetch(url, options)); true`)
	s.t.Cleanup(func() { evaluate[bool](s.browser, "fetch = realFetch; true") })
}
