package kilntest

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/kiln/deploy/nginx"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store/storetest/porttest"
)

// Proxy is an nginx with kiln's own configuration for it, and a certificate for 127.0.0.1.
type Proxy struct {
	URL string
	// CertFile has the certificate, which is that of every server of package httptest too.
	CertFile string
	// Client trusts the certificate, and speaks HTTP/2.
	Client *http.Client
}

// nginxMain takes the place of nginx.conf. It writes nothing outside its directory.
const nginxMain = `daemon off; master_process off; pid DIR/pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path DIR/body; proxy_temp_path DIR/proxy; fastcgi_temp_path DIR/fastcgi; uwsgi_temp_path DIR/uwsgi; scgi_temp_path DIR/scgi;
	include DIR/kiln.conf;
}`

// BehindNginx starts a proxy in front of the stack.
func (s *Stack) BehindNginx(t testing.TB) Proxy {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/nginx")
	if err != nil {
		sandboxtest.Missing(t, "nginx is not installed; `deploy/setup test` installs it")
	}
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = true
	lender.StartTLS()
	t.Cleanup(lender.Close)
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)

	dir, address := TempDir(t), fmt.Sprint("127.0.0.1:", porttest.Reserve(t))
	here := strings.NewReplacer("DIR", dir, "/etc/kiln", dir, "listen 443", "listen "+address, "127.0.0.1:8080", strings.TrimPrefix(s.Vars["KILN_URL"], "http://"))
	for name, data := range map[string][]byte{
		"nginx.conf": []byte(here.Replace(nginxMain)), "kiln.conf": []byte(here.Replace(nginx.Config)),
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	cmd := exec.Command(program, "-e", "stderr", "-c", filepath.Join(dir, "nginx.conf"))
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	Eventually(t, "nginx listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return Proxy{URL: "https://" + address, CertFile: filepath.Join(dir, "cert.pem"), Client: lender.Client()}
}
