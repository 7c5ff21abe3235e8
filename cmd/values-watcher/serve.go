package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// serve listens on the address of a flag. As in Flux, "0" turns the server off.
func serve(flag, addr string, handler http.Handler, log *slog.Logger) (stop func() error, err error) {
	if addr == "0" || addr == "" {
		return func() error { return nil }, nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; give it a free HOST:PORT, or 0 to turn it off", flag, err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() {
		err := server.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped serving", "flag", flag, "error", err.Error())
		}
	}()
	return server.Close, nil
}

// metricsHandler has no /debug/pprof, unlike Flux's: this process holds Secrets.
func metricsHandler(scrape http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape)
	return mux
}

func healthHandler(ready func() error) http.Handler {
	probe := func(check func() error) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				http.Error(w, "not ready: "+text.Line(err.Error()), http.StatusServiceUnavailable)
				return
			}
			_, _ = fmt.Fprintln(w, "ok")
		}
	}
	mux := http.NewServeMux()
	// A restart mends nothing that the watcher waits for, so liveness does not depend on the cluster.
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	return mux
}
