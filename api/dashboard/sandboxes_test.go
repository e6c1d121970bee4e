package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/chromedp/chromedp/kb"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

func (s site) sandboxes() {
	id := must(s.kiln.OpenSandbox(s.ctx, jobs.Job{Name: "agent", IdleSeconds: 600})).ID
	step := must(s.kiln.TakeSnapshot(s.ctx, id, jobs.SnapshotRequest{Name: "before"})).ID
	s.open("/jobs/" + step)
	s.sees(".subtitle", step)
	s.offersNoRerun()
	must(s.kiln.StartProcess(s.ctx, id, jobs.ProcessSpec{Command: []string{"sh", "-c", "echo '<b>'serving; sleep 1800"}}))
	s.open("/sandboxes?state=running")
	s.click("a.row-link", "agent")
	s.sees(".title .badge", "Open")
	s.sees("td", "before")
	s.click("button", "Attach")
	s.sees(".terminal", "<b>serving")
	s.click("button", "Kill")
	s.click("dialog button", "Kill the process")
	s.sees(".block .badge", "SIGKILL")

	s.click("button", "Open a terminal")
	s.sees(".terminal", "$")
	s.until(`document.activeElement.matches(".terminal textarea")`)
	s.press(`printf '\e[31m%s\e[m\n' $((6 * 7)); stty size; ls -d /tmp` + kb.Enter)
	s.sees(".terminal .colour-1", "42")
	s.sees(".terminal", "30 120")
	s.sees(".terminal", "\n/tmp")
	s.press("exit 3" + kb.Enter)
	s.sees(".block .badge", "Exit code 3")

	s.click("button", "Close")
	s.click("dialog button", "Close the sandbox")
	s.sees(".title .badge", "Closed")
	s.open("/snapshots")
	s.sees("h1", "Snapshots")
	s.click("button", "Delete")
	s.click("dialog button", "Delete the snapshot")
	s.sees("h3", "No snapshots")
}

// offersNoRerun checks the page of a finished step or build, which the API would refuse to rerun.
func (s site) offersNoRerun() {
	s.until(`![...document.querySelectorAll("button")].some((button) => /Rerun|Cancel/.test(button.textContent))`)
}

func (s site) screen() {
	for output, want := range map[string]string{
		"abcdefg": "abcde|fg|", "abcde\r\nf": "abcde|f|", "1\r\n2\r\n3\r\n4": "1|2|3|4", "abc\b\bX": "aXc||", "a\x1b]0;title\ab\x1b(Bc": "abc||",
		"abcd\x1b[2D\x1b[K": "ab||", "abcd\r\x1b[2P": "cd||", "abcd\r\x1b[2@": "  abc||", "a\x1b[3;4Hb\x1b[99A\x1b[Gc": "c||   b", "a\r\nb\x1b[2J": "||",
		"a\x1b[?1049hother\x1b[?1049lb": "ab||", "1\r\n2\r\n3\x1b[1;2r\x1bM": "|1|3", "1\r\n2\x1b[H\x1b[M": "2||", "\x1b[38;5;1mx\x1b[2b\x1b[6n": "xxx||",
	} {
		// It is written a character at a time, as a stream may cut it anywhere.
		got := evaluate[string](s.browser, fmt.Sprintf(`import("./lib/screen.js").then(({Screen}) => {
			const screen = new Screen(3, 5);
			for (const character of %s) screen.write(character);
			return [...screen.scrollback, ...screen.lines].map((line) => line.map((cell) => cell.character).join("").trimEnd()).join("|");
		})`, must(json.Marshal(output))))
		if got != want {
			s.t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func (s site) images() {
	layer := registrytest.Layer(s.t, layertest.Tar(s.t, layertest.Busybox(s.t)...))
	reference := s.registry.Push("app:1", registrytest.Image(s.t, v1.Config{}, layer))
	digest, blocked := registrytest.Digest(s.t, layer), make(chan struct{})
	unblock := sync.OnceFunc(func() { close(blocked) })
	defer unblock()
	s.registry.Intercept.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, digest) {
			<-blocked
		}
		return false
	}))
	s.start(jobs.Job{Image: reference, Command: []string{"true"}})
	s.open("/images")
	s.sees("td", "Pulling: ")
	unblock()
	s.sees("td .badge", "Ready on 1 worker")

	must(s.kiln.BuildImage(s.ctx, jobs.Build{Name: "mine", Dockerfile: "FROM " + reference + "\nRUN echo from the$((1 + 1))"}))
	s.sees("td b", "mine")
	s.click("a.row-link", "mine")
	s.sees(`[aria-label="stdout"]`, "from the2")
	s.offersNoRerun()
}
