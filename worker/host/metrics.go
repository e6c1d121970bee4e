package host

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// serveMetrics serves /metrics at address until stop is called, and /readyz,
// which succeeds once ready is closed. With no address it opens no port.
func serveMetrics(address string, metrics http.Handler, ready <-chan struct{}, log *slog.Logger) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-ready:
		default:
			http.Error(w, "the worker is still starting", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener) // A worker goes on without its metrics.
	}()
	log.Info("serving the worker's metrics", "metrics", "http://"+listener.Addr().String()+"/metrics")
	return func() {
		_ = server.Close()
		<-stopped
	}, nil
}
