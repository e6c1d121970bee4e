package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

// This must come first, since it reads the tenant's totals.
func (s site) stalledAndCancelled() {
	setCap := func(jobs string) {
		if output := s.stack.Command("tenant", "update", "default", "--max-running", jobs).Run(s.t); output.Code != 0 {
			s.t.Fatal(output)
		}
	}
	batch := s.cancelledBatch("dropped", 30)
	s.open("/batches/" + batch)
	s.sees(".title .badge", "Cancelled")
	s.sees(".stat", "Ran0%0 of 30 jobs, 30 cancelled")
	s.sees(".stat-note", "0 jobs a second")
	s.open("/")
	s.sees(".stat", "Finished0in the last 15 minutes, and 30 cancelled")

	setCap("1")
	defer setCap("0")
	held := must(s.kiln.OpenSandbox(s.ctx, jobs.Job{IdleSeconds: 600})).ID
	defer func() { must(s.kiln.CloseSandbox(s.ctx, held)) }()
	must(s.kiln.Exec(s.ctx, held, bash(":")))
	waiting := s.start(endless("waits"))
	for _, page := range []string{"/jobs", "/", "/jobs/" + waiting} {
		s.open("/nowhere")
		s.sees("h3", "no such page")
		s.open(page)
		s.sees(".callout", "the tenant is at its cap of 1 running jobs")
	}

	setCap("0")
	s.sees(".title .badge", "Running")
	s.open("/workers")
	s.until(`[...document.querySelectorAll("td")].slice(4, 6).map((cell) => cell.textContent).join() === "1 / 1,1"`)
}

func (s site) find(text string) {
	s.do(chromedp.Focus(chromedp.CSS(".bar input")))
	s.press(text + kb.Enter)
}

func (s site) finding() {
	crash := bash("yes | head -c 500000; exit 1")
	crash.Name = "The Needle_1"
	id := must(s.kiln.Run(s.ctx, crash)).ID
	must(s.kiln.Run(s.ctx, jobs.Job{Name: "fine", Command: []string{"true"}}))
	batch := s.cancelledBatch("haystack", 1)

	s.find("needle_")
	s.sees("h1", "Matches")
	s.sees("a.row-link", "The Needle_1")
	s.find("HAYSTACK")
	s.click(`a.row-link[href^="#/batches"]`, "haystack")
	s.sees(".subtitle", batch)
	s.find(id[len(id)-8:])
	s.sees(".subtitle", id)
	s.find("%")
	s.sees("h3", "Nothing matches")

	s.interceptFetch(`return real().then(async (answer) => (window.most = Math.max(window.most ?? 0, (await answer.clone().text()).length), answer))`)
	s.find("failed")
	s.sees(`.segments [aria-pressed="true"]`, "Failed")
	s.sees("a.row-link", "The Needle_1")
	s.lacks("a.row-link", "fine")
	s.lacks("a.row-link", "haystack")
	if most := evaluate[int](s.browser, "most"); most > 50_000 {
		s.t.Errorf("the list fetched an answer of %d bytes", most)
	}
}

func (s site) goingBack() {
	s.cancelledBatch("paged", 60)
	s.open("/jobs")
	s.sees("a.row-link", "paged 59")
	s.do(chromedp.Focus(chromedp.CSS(".heading input")))
	s.press("paged")
	s.until(`location.hash.includes("search=paged")`)
	s.click(`[aria-label="Next page"]`, "")
	s.sees(".pager", "Page 2")
	evaluate[bool](s.browser, `addEventListener("click", () => window.left = scrollY, {once: true, capture: true}); true`)
	s.click("a.row-link", "paged 12")
	s.sees("h1", "paged 12")
	evaluate[bool](s.browser, "history.back(); true")
	s.sees(".pager", "Page 2")
	s.until(`document.querySelector(".heading input").value === "paged" && left > 0 && Math.abs(scrollY - left) < 2`)
}

func (s site) dialogs() {
	first, second := s.start(endless("first")), s.start(endless("second"))
	s.open("/jobs/" + first)
	s.sees("h1", "first")
	s.open("/jobs/" + second)
	s.sees("h1", "second")
	s.click("button", "Cancel")
	s.sees("dialog", "second will be stopped")
	evaluate[bool](s.browser, "history.back(); true")
	s.sees("h1", "first")
	s.until(`!document.querySelector("dialog")`)
	for _, id := range []string{first, second} {
		if got := must(s.kiln.Job(s.ctx, id)); got.State == jobs.StateDone {
			s.t.Errorf("%s has ended", got.Name)
		}
	}
}

func (s site) deliveries() {
	var received atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer server.Close()
	s.open("/batches/" + must(s.kiln.SubmitBatch(s.ctx, jobs.Batch{Jobs: []jobs.Job{bash(":")}, Webhook: &jobs.Webhook{URL: server.URL}})).ID)
	s.sees(".block", "batch.done → "+server.URL)
	s.sees(".block .badge", "Delivered")

	// The second click comes when the first has been answered.
	s.interceptFetch(`if (url.endsWith("redeliver")) window.sent = (window.sent ?? 0) + 1; return real()`)
	s.click("button", "Redeliver")
	s.sees(".toast", "sent again")
	sent := evaluate[int](s.browser, finding("button", "Redeliver")+`.dispatchEvent(new MouseEvent("click", {detail: 2})); sent`)
	kilntest.Eventually(s.t, "the event came again", func() bool { return received.Load() > 1 })
	if sent != 1 {
		s.t.Errorf("a double click sent %d requests", sent)
	}
}

func (s site) outcomes() {
	crashed := must(s.kiln.SubmitBatch(s.ctx, jobs.Batch{Name: "crashed", Jobs: []jobs.Job{bash("exit 1"), bash("exit 2")}})).ID
	s.open("/batches?search=crashed")
	s.sees("td .badge", "Done, with errors")
	s.sees(`.progress[aria-label="Errors: 2"]`, "")
	s.open("/batches/" + crashed)
	s.sees(".stat", "2 with errors")

	tested := jobs.Job{Command: []string{"pytest", "--junitxml=r.xml"}, JUnit: "r.xml", Files: map[string]jobs.Content{"test_a.py": *jobs.Text("def test_a(): assert 0")}}
	s.open("/batches/" + must(s.kiln.SubmitBatch(s.ctx, jobs.Batch{Jobs: []jobs.Job{tested, bash("exit 1")}})).ID)
	s.sees(".chip", "Tests failed1")
	s.sees(".chip", "Runtime error1")
	s.sees("td .badge", "Tests failed")
	s.click("a.row-link", "Job")
	s.sees(".title .badge", "Tests failed")
}

func (s site) failingRequests() {
	batch := s.cancelledBatch("flaky", 25)
	s.interceptFetch(`
		if (window.failing && url.includes(failing)) return Promise.reject(new TypeError());
		if (!(window.hanging && url.includes(hanging))) return real();
		setTimeout(window.lastTimer, 0); // The request's timeout has passed.
		return new Promise((_, reject) => options.signal.addEventListener("abort", reject));`)
	evaluate[bool](s.browser, `{ const real = setTimeout; setTimeout = (call, ms) => (ms >= 30_000 && (window.lastTimer = call), real(call, ms)) }; failing = "/grid"; true`)
	s.open("/batches/" + batch)
	s.sees(".failure", "does not answer")
	evaluate[bool](s.browser, `failing = null; hanging = "index=24"; true`)
	s.sees("a.row-link", "flaky 19")

	s.click(`[aria-label="Next page"]`, "")
	s.sees(".stale", "took too long")
	evaluate[bool](s.browser, `hanging = null; true`)
	s.sees("a.row-link", "flaky 24")
	s.until(`document.querySelector(".stale").textContent === ""`)
}

func (s site) liveUpdates() {
	s.cancelledBatch("moving", 20)
	s.open("/jobs?search=moving")
	s.sees("a.row-link", "moving 5")
	const place = `JSON.stringify([document.activeElement.href, String(getSelection()), Math.round(document.activeElement.getBoundingClientRect().top)])`
	s.do(chromedp.EmulateViewport(1280, 400))
	defer s.do(chromedp.EmulateViewport(1280, 900))
	before := evaluate[string](s.browser, fmt.Sprintf(`{ const link = %s; link.focus(); getSelection().selectAllChildren(link) }; %s`, finding("a.row-link", "moving 5"), place))
	s.cancelledBatch("moving in", 2)
	s.sees("a.row-link", "moving in 1")
	if after := evaluate[string](s.browser, place); after != before || !strings.Contains(after, "moving 5") {
		s.t.Errorf("the focus, the selection and their place were %s, and are %s", before, after)
	}

	printing := bash("seq 200; for ((i = 0; ; i++)); do sleep 0.1; echo later$i; done")
	printing.Limits.WallSeconds = 1800
	id := s.start(printing)
	s.open("/jobs/" + id)
	s.sees(`[aria-label="stdout"]`, "later0")
	const reading = `JSON.stringify([box.isConnected, box.scrollTop, String(getSelection()), document.activeElement === box])`
	evaluate[bool](s.browser, `
		window.box = document.querySelector(".text"); box.focus(); box.scrollTop = 100; window.size = box.textContent.length;
		getSelection().setBaseAndExtent(box.firstChild.firstChild, 0, box.firstChild.firstChild, 3); true`)
	s.until(`box.textContent.length > size`)
	must(s.kiln.Cancel(s.ctx, id))
	s.sees(".title .badge", "Cancelled")
	if got := evaluate[string](s.browser, reading); got != `[true,100,"1\n2",true]` {
		s.t.Errorf("after more output and the job's end: %s", got)
	}
}
