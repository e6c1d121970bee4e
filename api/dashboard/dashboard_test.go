package dashboard_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"example.com/kiln/api/dashboard"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	mux := http.NewServeMux()
	dashboard.Mount(mux)
	get := func(path, etag string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("If-None-Match", etag)
		mux.ServeHTTP(answer, request)
		return answer
	}
	if err := fs.WalkDir(os.DirFS("web"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		got := get(dashboard.Path+name, "")
		if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", name, got.Code, got.Header())
		}
		if again := get(dashboard.Path+name, got.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s again: %d", name, again.Code)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{"/": 302, "/dashboard": 302, "/dashboard/": 200, "/dashboard/lib": 404, "/dashboard/dashboard.go": 404} {
		if got := get(path, "").Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestTheDashboardInABrowser(t *testing.T) {
	kilntest.NeedSandboxes(t)
	b := newBrowser(t)
	stack := kilntest.Up(t, "--slots", "2", "--webhook-allow", "127.0.0.1/32")
	ctx, kiln := t.Context(), stack.Client

	// If markup were ever parsed, it would leave an element, set a variable or call the trap.
	var trapped, hooked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hook" {
			hooked.Add(1)
		} else {
			trapped.Add(1)
		}
	}))
	defer server.Close()
	markup := `<b id=planted>x</b><script>window.ran=1</script><img src="` + server.URL + `/trap" onerror="window.ran=1">`
	untouched := func() {
		t.Helper()
		if evaluate[bool](b, `Boolean(window.ran || document.querySelector("#planted, body script, img[onerror]"))`) || trapped.Load() > 0 {
			t.Fatalf("a job's markup was rendered at %s", evaluate[string](b, "location.hash"))
		}
	}
	const artifact = "<img src=x onerror=ran=1>.html"
	hostile := jobs.Job{
		Name: markup, Metadata: must(json.Marshal(map[string]string{markup: markup})), Language: "python",
		Code: jobs.Text(fmt.Sprintf("import sys\nm = '%s'\nprint('same')\nprint(m)\nprint(m, file=sys.stderr)\nopen('%s', 'w').write(m)\n", markup, artifact)),
		// This is long enough to be kept in a blob.
		Stdin:          jobs.Text(markup + strings.Repeat("\n", 20_000)),
		ExpectedStdout: jobs.Text("same\n<i id=planted>right</i>\n"),
		Args:           []string{markup}, Secrets: map[string]string{"TOKEN": "hunter2"}, Collect: []string{"*.html"}, Webhook: &jobs.Webhook{URL: server.URL + "/hook"},
	}
	defaults := &jobs.Job{Limits: jobs.Limits{WallSeconds: 1800}}
	batch := must(kiln.SubmitBatch(ctx, jobs.Batch{Name: markup, Defaults: defaults, Jobs: []jobs.Job{
		{Name: "right", Language: "python", Code: jobs.Text("print(42)"), ExpectedStdout: jobs.Text("42")},
		hostile,
		{Name: "cases", Language: "python", Code: jobs.Text("def f(n): return n"), EntryPoint: "f", Cases: &jobs.Cases{List: []jobs.Case{
			{Name: markup, Call: []json.RawMessage{[]byte("9007199254740993")}, Expected: []byte("9007199254740992")},
		}}},
		{Name: "endless", Language: "python", Code: jobs.Text(fmt.Sprintf("import time\nprint('%s', flush=True)\ntime.sleep(1800)", markup))},
	}}))

	t.Log("signing in")
	b.do(chromedp.Navigate(stack.Vars["KILN_URL"]))
	b.sees("h1", "Sign in")
	b.press("kiln_wrong" + kb.Enter)
	b.sees(".fault", "unknown or revoked")
	b.press(stack.Vars["KILN_TOKEN"] + kb.Enter)
	b.sees("td", "gVisor")
	b.until(`document.querySelector(".stat-value").textContent === "3"`)
	untouched()

	t.Log("from the grid to a job")
	b.click("a.row-link", markup)
	b.sees(".chip", "Wrong answer2")
	b.sees(".chip", "Running1")
	untouched()
	// So small a batch has squares of 28 pixels.
	colours := evaluate[[]string](b, `[0, 1, 2, 3].map((i) =>
		"#" + [...document.querySelector("canvas").getContext("2d").getImageData(28 * i + 12, 12, 1, 1).data.slice(0, 3)].map((n) => n.toString(16).padStart(2, "0")).join(""))`)
	tones := evaluate[[]string](b, `["good", "bad", "bad", "busy"].map((tone) => getComputedStyle(document.body).getPropertyValue("--" + tone))`)
	if diff := cmp.Diff(tones, colours); diff != "" {
		t.Errorf("the grid's colours: %s", diff)
	}
	b.clickAt(`document.querySelector("canvas")`, "28 + 12", "12")
	b.sees(`.difference td[data-tone="bad"]`, markup)
	b.sees(`.difference td[data-tone="good"]`, "<i id=planted>right</i>")
	b.sees("h1", markup)
	b.sees("dd", markup)
	hostileID := b.shownID()
	for _, tab := range [][]string{
		{"Output", "pre", markup}, {"Code", `[aria-label="stdin"]`, markup}, {"Timeline", "li", "Finished"}, {"Deliveries", ".badge", "Delivered"}, {"Artifacts", "td", artifact},
	} {
		b.click(`[role="tab"]`, tab[0])
		b.sees(".panel "+tab[1], tab[2])
		untouched()
	}
	b.click("button", "Download")
	kilntest.Eventually(t, "the artifact is saved", func() bool {
		saved := must(filepath.Glob(filepath.Join(b.downloads, "*.html")))
		return len(saved) == 1 && string(must(os.ReadFile(saved[0]))) == markup
	})
	b.click(`[role="tab"]`, "Code")
	b.sees(`[aria-label="Expected stdout"]`, "right")
	b.sees(`[aria-label="stdin"]`, markup)
	b.click("summary", "settings")
	b.sees("pre", `"TOKEN": "[hidden]"`)
	untouched()

	t.Log("rerunning it")
	b.click("button", "Rerun")
	b.click("dialog button", "Rerun")
	b.until(`!location.hash.includes(%q)`, hostileID)
	b.sees(".subtitle", b.shownID())
	b.sees(".title .badge", "Wrong answer")
	if again := must(kiln.Job(ctx, b.shownID())); again.Name != markup || !strings.Contains(again.Stdout, markup) || hooked.Load() != 1 {
		t.Errorf("after %d webhooks, the rerun is %+v", hooked.Load(), again)
	}

	t.Log("by keyboard to a job's cases")
	b.press("/")
	// Unlike a keyboard, chromedp types a key's character even if the page has taken the key.
	b.until(`document.activeElement.type === "search" && !(document.activeElement.value = "")`)
	b.press(batch.ID + kb.Enter)
	b.sees(".chip", "Running1")
	b.do(chromedp.Focus(chromedp.CSS(".grid")))
	b.press(kb.End + kb.ArrowLeft + kb.Enter)
	b.sees(`[aria-label="Expected"]`, "9007199254740992")
	b.sees(`[aria-label="Returned"]`, "9007199254740993")
	untouched()

	t.Log("cancelling a job that runs")
	b.open("/jobs?state=running")
	b.click("a.row-link", "endless")
	b.sees(`[aria-label="stdout"]`, markup)
	untouched()
	b.click("button", "Cancel")
	b.click("dialog button", "Cancel the job")
	b.sees(".title .badge", "Cancelled")
	if got := must(kiln.Job(ctx, b.shownID())); got.Status != jobs.StatusCancelled {
		t.Errorf("the job is %+v", got)
	}

	t.Log("rerunning part of the batch, and cancelling that")
	b.click(".trail a", markup)
	b.click("button", "Rerun unsuccessful")
	b.click("dialog button", "Rerun")
	b.sees("h1", "(rerun)")
	b.sees(".chip", "Wrong answer2")
	b.click("button", "Cancel")
	b.click("dialog button", "Cancel the batch")
	b.sees(".chip", "Cancelled1")
	if got := must(kiln.Batch(ctx, b.shownID())); got.Total != 3 || got.State != jobs.StateDone {
		t.Errorf("the new batch is %+v", got)
	}
	untouched()

	t.Log("a job's interactor and checker")
	judge := func(code string) *jobs.Checker {
		return &jobs.Checker{Language: "bash", Protocol: jobs.ProtocolTestlib, Code: *jobs.Text(code), Files: map[string]jobs.Content{"rules": *jobs.Text(markup)}}
	}
	b.open("/jobs/" + must(kiln.Run(ctx, jobs.Job{Command: []string{"true"}, Interactor: judge(": talks"), Checker: judge(": checks")})).ID)
	b.click(`[role="tab"]`, "Code")
	b.sees(`[aria-label="Interactor"]`, "talks")
	b.sees(`[aria-label="Checker"]`, "checks")
	b.click("summary", "Checker: rules")
	b.sees(`[aria-label="rules"]`, markup)
	b.click("summary", "Interactor's settings")
	b.sees("pre", `"protocol": "testlib"`)
	untouched()

	t.Log("on a narrow window")
	b.do(chromedp.EmulateViewport(360, 700))
	for _, page := range [][]string{{"/", ".chart"}, {"/jobs/" + hostileID, ".difference"}, {"/batches/" + batch.ID, "canvas"}, {"/images", ".table"}, {"/jobs/nothing", ".failure"}} {
		b.open(page[0])
		b.sees(page[1], "")
		if over := evaluate[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); over > 0 {
			t.Errorf("%s is %d pixels too wide", page[0], over)
		}
	}

	t.Log("signing out")
	b.click(`[aria-label="Sign out"]`, "")
	b.sees("h1", "Sign in")
	if kept := evaluate[string](b, "JSON.stringify([sessionStorage, localStorage, document.cookie])"); strings.Contains(kept, "kiln_") {
		t.Errorf("the browser keeps %s", kept)
	}
}

func TestTheDifferenceKeepsEveryLineInOrder(t *testing.T) {
	b := newBrowser(t)
	mux := http.NewServeMux()
	dashboard.Mount(mux)
	server := httptest.NewServer(mux)
	defer server.Close()
	b.do(chromedp.Navigate(server.URL))

	// A line is a letter. A row is its left and right line, with - for none.
	for texts, want := range map[[2]string]string{
		{"", ""}: "", {"abc", "abc"}: "aa bb cc", {"abc", "axc"}: "aa bx! cc", {"ab", ""}: "a-! b-!",
		{"abcd", "xabyd"}: "-x! aa bb cy! dd", {"aab", "ab"}: "aa a-! bb", {"abc", "bca"}: "ab! bc! ca!",
	} {
		got := evaluate[string](b, fmt.Sprintf(`import("./lib/diff.js").then(({align}) => {
			const [a, b] = [[...%q], [...%q]];
			return align(a, b).map((row) => (a[row.left] ?? "-") + (b[row.right] ?? "-") + (row.same ? "" : "!")).join(" ");
		})`, texts[0], texts[1]))
		if got != want {
			t.Errorf("%q: got %q, want %q", texts, got, want)
		}
	}
}
