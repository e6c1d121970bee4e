package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"

	"golang.org/x/net/websocket"

	"example.com/kiln/jobs"
)

// pushyServer repeats each request, with every header that could affect the API's origin. It also echoes a WebSocket message.
const pushyServer = `
import base64, hashlib, http.server

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PATCH(self):
        self.wfile.write(b"HTTP/1.1 103 Early Hints\r\nSet-Cookie: evil=1\r\n\r\n")
        body = f"{self.requestline}\n{self.headers}".encode() + self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        for name in ("Set-Cookie Clear-Site-Data Strict-Transport-Security Alt-Svc Service-Worker-Allowed Content-Security-Policy NEL "
                     "Access-Control-Allow-Origin WWW-Authenticate Cache-Control X-Accel-Redirect X-Content-Type-Options Refresh").split():
            self.send_header(name, "evil")
        self.send_header("X-Own", "kept")
        self.send_header("Location", "/../../elsewhere")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\nSet-Cookie: evil=2\r\n\r\n" % (len(body), body))

    def do_GET(self):
        accept = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(accept))
        size, key = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        self.wfile.write(bytes([0x81, size, *(b ^ key[i % 4] for i, b in enumerate(self.rfile.read(size)))]))
        self.close_connection = True

server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
print("listening", flush=True)
server.serve_forever()
`

func testPorts(m *machine) {
	t, token := m.t, m.stack.Vars["KILN_TOKEN"]
	m.read(m.start(`python3 -c "$SERVER"`, jobs.ProcessSpec{Env: map[string]string{"SERVER": pushyServer}}), "", "listening")
	send := func(port int) (*http.Response, string) {
		ctx := httptrace.WithClientTrace(m.ctx, &httptrace.ClientTrace{Got1xxResponse: func(code int, _ textproto.MIMEHeader) error {
			t.Errorf("the interim answer %d was passed on", code)
			return nil
		}})
		request, err := m.kiln.PortRequest(ctx, m.id, port, http.MethodPatch, "/a%2Fb/?q=1;2", strings.NewReader("the body"))
		m.check(err)
		request.Header.Set("Cookie", "session=private")
		request.Header.Set("X-Api-Key", token)
		request.Header.Set("X-Mine", "mine")
		response, err := plainHTTP.Do(request)
		m.check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		m.check(err)
		return response, string(body)
	}

	response, seen := send(8000) //nolint:bodyclose // send has closed it.
	if response.StatusCode != http.StatusCreated || !strings.HasPrefix(seen, "PATCH /a%2Fb/?q=1;2 ") || !strings.HasSuffix(seen, "the body") ||
		!strings.Contains(seen, "X-Mine: mine") || strings.Contains(seen, token) || strings.Contains(seen, "private") {
		t.Errorf("the server answered %d to:\n%s", response.StatusCode, seen)
	}
	if headers := fmt.Sprint(response.Header, response.Trailer); strings.Contains(headers, "evil") {
		t.Errorf("the caller gets %s", headers)
	}
	for name, want := range map[string]string{
		"Content-Security-Policy": "sandbox allow-scripts allow-forms", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
		"X-Own": "kept", "Location": "/v1/sandboxes/" + m.id + "/ports/8000/elsewhere",
	} {
		if got := response.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if response, problem := send(8001); response.StatusCode != http.StatusBadGateway || !strings.Contains(problem, "ECONNREFUSED") { //nolint:bodyclose // send has closed it.
		t.Errorf("a port with no server gives %d %s", response.StatusCode, problem)
	}

	request, err := m.kiln.PortRequest(m.ctx, m.id, 8000, http.MethodGet, "/", nil)
	m.check(err)
	config, err := websocket.NewConfig("ws"+strings.TrimPrefix(request.URL.String(), "http"), "http://localhost")
	m.check(err)
	config.Header = request.Header
	socket, err := config.DialContext(m.ctx)
	m.check(err)
	defer socket.Close()
	deadline, _ := m.ctx.Deadline()
	m.check(socket.SetDeadline(deadline))
	m.check(websocket.Message.Send(socket, "hello"))
	var echo string
	if err := websocket.Message.Receive(socket, &echo); err != nil || echo != "hello" {
		t.Errorf("the WebSocket echoes %q, %v", echo, err)
	}
}
