package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"example.com/kiln/api/dashboard"
)

// Listener is an open port.
type Listener struct {
	net.Listener
	tls *tls.Config
}

// Listen opens address, with TLS if a certificate and its key are named.
func Listen(address, certFile, keyFile string) (*Listener, error) {
	listener := &Listener{}
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("load the TLS certificate: %w", err)
		}
		listener.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	var err error
	listener.Listener, err = net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or choose another port with --listen", address)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("only root may listen on %s; choose a port above 1023 with --listen", address)
	case err != nil:
		return nil, fmt.Errorf("%w; --listen takes an address of this host, such as 127.0.0.1:8080", err)
	}
	return listener, nil
}

// URL is where a client on this host finds the server.
func (l *Listener) URL() string {
	host, port, _ := net.SplitHostPort(l.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if l.tls != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// DashboardURL is where a browser on this host finds the dashboard.
func (l *Listener) DashboardURL() string { return l.URL() + dashboard.Path }

// Exposed says whether keys could cross a network in the clear.
func (l *Listener) Exposed() bool {
	host, _, _ := net.SplitHostPort(l.Addr().String())
	return l.tls == nil && !net.ParseIP(host).IsLoopback()
}

// Serve answers requests until ctx ends, and then shuts down.
func (s *Server) Serve(ctx context.Context, listener *Listener) error {
	server := &http.Server{
		Handler:   s,
		TLSConfig: listener.tls,
		ErrorLog:  slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		// There is no overall timeout, which would cut waits and streams. See pace for the deadlines of bodies and
		// answers.
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	defer s.stop()
	defer s.stopMounts()
	defer s.live.Close()

	failed := make(chan error, 1)
	go func() {
		if listener.tls != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.shutDown(context.WithoutCancel(ctx), server)
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
