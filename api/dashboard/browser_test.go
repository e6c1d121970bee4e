package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/sandbox/sandboxtest"
)

// browser is one tab of a headless Chromium. An exception or a breach of the page's policy fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	// downloads is the directory that files are saved in.
	downloads string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"google-chrome", "chromium"} {
		if path, err := exec.LookPath(name); err == nil && !strings.HasPrefix(path, "/snap/") {
			return path
		}
	}
	if release, _ := os.ReadFile("/etc/os-release"); strings.Contains(string(release), "ID=ubuntu") {
		t.Skip("Ubuntu's chromium is a snap, which cannot use the test's directories; put google-chrome or another build of chromium on PATH")
	}
	sandboxtest.Missing(t, "chromium is not installed; `deploy/setup test` installs it")
	return ""
}

func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1280, 900), chromedp.StartTimeout(kilntest.Timeout), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// The browser has no business with any other host.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// The tests' proxy has a certificate that no authority has signed.
		chromedp.IgnoreCertErrors,
		// Chromium's own sandbox does not work for root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	b := &browser{t: t, downloads: t.TempDir()}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var watching sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); watching.Wait() })
	b.ctx = ctx
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			// A refusal by the server is logged too, and some are provoked.
			if err == nil && message.Source != "network" && (message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException) {
				t.Errorf("the page's console: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	if _, err := chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads,
	}); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, kilntest.Timeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// until waits for an expression to be truthy. It outlasts a reload of the page.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	expression := "Boolean(" + fmt.Sprintf(format, args...) + ")"
	for deadline := time.Now().Add(kilntest.Timeout); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s (%v). The page says:\n%s", expression, err, evaluate[string](b, "document.body.innerText"))
		}
	}
}

func finding(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && e.textContent.includes(%q))", selector, text)
}

// sees waits for a visible element that has the text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until("%s", finding(selector, text))
}

// click presses the mouse on the middle of the element that has the text.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.clickAt(finding(selector, text), "box.width / 2", "box.height / 2")
}

// clickAt takes expressions for an element, and for a point from the corner of its box.
func (b *browser) clickAt(element, x, y string) {
	b.t.Helper()
	b.until("%s", element)
	at := evaluate[[]float64](b, fmt.Sprintf(`{
		const element = %s;
		element.scrollIntoView({block: "center"});
		const box = element.getBoundingClientRect();
		[box.left + %s, box.top + %s];
	}`, element, x, y))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// open goes to one of the dashboard's pages.
func (b *browser) open(page string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("location.hash = %q", page))
}

// shownID returns the id in the address.
func (b *browser) shownID() string {
	b.t.Helper()
	return evaluate[string](b, `location.hash.split("?")[0].split("/").at(-1)`)
}
