// Package buckettest runs SeaweedFS, a real S3 server, on loopback for tests.
package buckettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store/storetest/porttest"
)

// Server is an S3 server with one bucket.
type Server struct {
	// URL is what --bucket takes, and Env has the credentials for it.
	URL string
	Env []string
	// Endpoint is the server's own URL. The bucket's name is kiln.
	Endpoint string

	t       testing.TB
	args    []string
	dir     string
	process *exec.Cmd
}

// program returns the weed that `deploy/setup test` installs, or one in PATH.
func program(t testing.TB) string {
	_, file, _, _ := runtime.Caller(0)
	for _, name := range []string{filepath.Join(filepath.Dir(file), "../../../bin/tools/s3/bin/weed"), "weed"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	sandboxtest.Missing(t, "SeaweedFS is not installed: put weed in PATH, or install micromamba and run `deploy/setup test`")
	return ""
}

// Start returns a server that lasts until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir(), Env: []string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true"}}
	port := porttest.Reserve(t)
	s.Endpoint = fmt.Sprint("http://127.0.0.1:", port)
	s.URL = "s3://kiln?region=us-east-1&use_path_style=true&endpoint=" + s.Endpoint
	s.args = []string{
		program(t), "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.ip.bind=127.0.0.1", fmt.Sprint("-s3.port=", port),
		"-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-master.raftHashicorp",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		port := porttest.Reserve(t)
		s.args = append(s.args, fmt.Sprintf("-%s=%d", name, port))
		// No flag moves the socket that it opens beside a gRPC port.
		service, _, _ := strings.Cut(name, ".")
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, port)) })
	}
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Restart starts the server again after Kill, with what it had, and waits until it takes objects.
func (s *Server) Restart() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	s.process = exec.Command(s.args[0], s.args[1:]...)
	s.process.Dir, s.process.Env, s.process.Stderr = s.dir, append([]string{"HOME=" + s.dir}, s.Env...), log
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := s.process.Start(); err != nil {
		s.t.Fatal(err)
	}
	for deadline := time.Now().Add(sandboxtest.Scaled(time.Minute)); ; time.Sleep(100 * time.Millisecond) {
		s.put("/kiln", "")
		if s.put("/kiln/ready", strings.Repeat("x", 4096)) {
			return
		}
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.t.Fatalf("SeaweedFS did not start:\n%s", text[max(0, len(text)-4000):])
		}
	}
}

func (s *Server) put(path, body string) bool {
	return exec.Command("curl", "--fail", "--noproxy", "*", "--max-time", "5", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "test:test",
		"--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--request", "PUT", "--data", body, s.Endpoint+path).Run() == nil
}

// Kill ends the server at once.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait() // It was killed.
		s.process = nil
	}
}
