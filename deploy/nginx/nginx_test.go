package nginx_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestBehindNginxWithTLS(t *testing.T) {
	t.Parallel()
	stack, ctx := kilntest.Up(t, "--slots", "2"), t.Context()
	proxy := stack.BehindNginx(t)
	// With no retries, the client cannot hide what the proxy breaks.
	kiln := must(client.New(client.Config{URL: proxy.URL, Token: stack.Vars["KILN_TOKEN"], HTTPClient: proxy.Client, RetryFor: -1}))
	defer kiln.Close()

	// By default nginx gives up on a silent request after a minute. This one goes on beside the others.
	waited := make(chan string, 1)
	go func() {
		const job = `{"command": ["sleep", "62"], "limits": {"wall_seconds": 200}}`
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, proxy.URL+"/v1/jobs?wait=200", strings.NewReader(job)))
		request.Header.Set("Authorization", "Bearer "+stack.Vars["KILN_TOKEN"])
		response, err := proxy.Client.Do(request)
		if err != nil {
			waited <- err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		waited <- string(body)
	}()

	t.Run("streams deliver before they end", func(t *testing.T) {
		endless := jobs.Job{Language: "bash", Code: jobs.Text("echo early; sleep 1000"), Limits: jobs.Limits{WallSeconds: 1000}}
		batch := must(kiln.SubmitBatch(ctx, jobs.Batch{Jobs: []jobs.Job{{Name: "first", Command: []string{"true"}}, endless}}))
		defer func() { must(kiln.CancelBatch(ctx, batch.ID)) }()
		for result, err := range kiln.ResultsAsFinished(ctx, batch.ID, "") {
			if must(result, err).Result.Name != "first" {
				t.Errorf("the first result is %+v", result)
			}
			break
		}
		var last string
		for result, err := range kiln.ResultsSoFar(ctx, batch.ID) {
			last = must(result, err).Result.ID
		}
		for event, err := range kiln.Events(ctx, last) {
			if must(event, err).Text == "early\n" {
				return
			}
		}
		t.Error("the job ended with no output")
	})

	held := must(kiln.OpenSandbox(ctx, jobs.Job{IdleSeconds: 600})).ID
	t.Run("large files with odd names", func(t *testing.T) {
		const name = "a b%2F?#é"
		data := bytes.Repeat([]byte("kiln"), 1<<20)
		must(kiln.PutBlob(ctx, data))
		check(kiln.WriteFile(ctx, held, name, data))
		if got := must(kiln.ReadFile(ctx, held, name)); !bytes.Equal(got, data) {
			t.Errorf("%d of %d bytes came back", len(got), len(data))
		}
	})

	t.Run("a terminal", func(t *testing.T) {
		shell := must(kiln.StartProcess(ctx, held, jobs.ProcessSpec{Command: []string{"bash"}, Terminal: &jobs.TerminalSize{Rows: 24, Columns: 80}}))
		check(kiln.WriteStdin(ctx, held, shell.PID, []byte("stty size\n")))
		var screen string
		for event, err := range kiln.ProcessEvents(ctx, held, shell.PID, "") {
			if screen += must(event, err).Text; strings.Contains(screen, "24 80") {
				return
			}
		}
		t.Errorf("the shell ended after %q", screen)
	})

	t.Run("kiln shell", func(t *testing.T) {
		command := stack.Command("shell", "--url", proxy.URL, held, "--", "tr", "a-z", "A-Z").WithStdin("typed")
		command.Env = append(command.Env, "SSL_CERT_FILE="+proxy.CertFile)
		if got := command.Run(t); got.Stdout != "TYPED" {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("an upgraded connection to a port", func(t *testing.T) {
		const server = `
import socket
listener = socket.create_server(("127.0.0.1", 8000))
print("up", flush=True)
peer = listener.accept()[0]
peer.recv(65536)
peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
peer.sendall(peer.recv(4).upper())`
		process := must(kiln.StartProcess(ctx, held, jobs.ProcessSpec{Command: []string{"python3", "-c", server}}))
		kilntest.Eventually(t, "the server listens", func() bool { return must(kiln.Process(ctx, held, process.PID)).OutputBytes > 0 })
		request := must(kiln.PortRequest(ctx, held, 8000, http.MethodGet, "/", nil))
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "websocket")
		response, err := proxy.Client.Do(request)
		check(err)
		defer response.Body.Close()
		conn, upgraded := response.Body.(io.ReadWriter)
		if !upgraded {
			t.Fatalf("the answer is %s", response.Status)
		}
		must(io.WriteString(conn, "ping"))
		if got := must(io.ReadAll(io.LimitReader(conn, 4))); string(got) != "PING" {
			t.Errorf("got %q", got)
		}
	})

	if answer := <-waited; !strings.Contains(answer, `"status":"ok"`) {
		t.Errorf("a long wait came to %s", answer)
	}
}

func TestWebhooksReachOnlyAnHTTPSReceiverThatIsTrusted(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	authority := filepath.Join(kilntest.TempDir(t), "ca.pem")
	check(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}), 0o644))

	for want, env := range map[string][]string{"200 ": {"SSL_CERT_FILE=" + authority}, "0 the receiver's certificate": nil} {
		stack, ctx := kilntest.UpWith(t, env, "--slots", "0", "--webhook-allow", "127.0.0.1"), t.Context()
		job := must(stack.Client.Submit(ctx, jobs.Job{Command: []string{"true"}, Webhook: &jobs.Webhook{URL: receiver.URL}}))
		must(stack.Client.Cancel(ctx, job.ID))
		var tries []jobs.DeliveryTry
		kilntest.Eventually(t, "the webhook was tried", func() bool {
			for delivery, err := range stack.Client.Deliveries(ctx, client.DeliveryFilter{}) {
				tries = must(delivery, err).History
			}
			return len(tries) > 0
		})
		if got := fmt.Sprint(tries[0].Status, " ", tries[0].Error); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
