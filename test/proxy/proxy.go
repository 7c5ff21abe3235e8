// Package proxy stands on loopback between a client and the test cluster's API
// server. It records the requests, and fails or holds those that a test picks.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Request is a request in the terms of RBAC.
type Request struct {
	Verb, Resource, Namespace, Name string
	Body                            string
}

// Is reports whether the request has this verb and resource; "" is any.
func (r Request) Is(verb, resource string) bool {
	return (verb == "" || r.Verb == verb) && (resource == "" || r.Resource == resource)
}

// Fault answers a request in place of the API server, which is next.
type Fault func(request Request, w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy passes the client's own credentials on.
type Proxy struct {
	// Config reaches the cluster through the proxy.
	Config *rest.Config

	server *httptest.Server
	next   http.Handler

	mu       sync.Mutex
	requests []Request
	fault    Fault
	open     context.Context // of the requests in flight
	cut      context.CancelFunc
}

// Start starts a proxy for one config. The caller must Stop it.
func Start(config *rest.Config) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{next: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}}
	p.open, p.cut = context.WithCancel(context.Background())
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	p.Config = rest.CopyConfig(config)
	p.Config.Host = p.server.URL
	p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

// Stop ends the proxy.
func (p *Proxy) Stop() {
	p.Cut()
	p.server.CloseClientConnections()
	p.server.Close()
}

// SetFault hands every request to fault from now on. Nil ends that.
func (p *Proxy) SetFault(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Cut breaks off the requests in flight, watches included.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.open, p.cut = context.WithCancel(context.Background())
}

// Requests returns the requests so far that have this verb and resource; "" is any.
func (p *Proxy) Requests(verb, resource string) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !r.Is(verb, resource) })
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := describe(r)
	request.Body = string(body)
	p.mu.Lock()
	p.requests = append(p.requests, request)
	fault, open := p.fault, p.open
	p.mu.Unlock()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(open, cancel)()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(strings.NewReader(request.Body))
	if fault != nil {
		fault(request, w, r, p.next)
	} else {
		p.next.ServeHTTP(w, r)
	}
}

func describe(r *http.Request) Request {
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	path = path[min(map[string]int{"api": 2, "apis": 3}[path[0]], len(path)):]
	var request Request
	if len(path) > 2 && path[0] == "namespaces" {
		request.Namespace, path = path[1], path[2:]
	}
	path = append(path, "", "")
	request.Resource, request.Name = path[0], path[1]
	switch {
	case r.Method != http.MethodGet:
		request.Verb = map[string]string{"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[r.Method]
	case r.URL.Query().Get("watch") == "true":
		request.Verb = "watch"
	case request.Resource != "" && request.Name == "":
		request.Verb = "list"
		if name, byName := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name="); byName {
			request.Name = name
		}
	default:
		request.Verb = "get"
	}
	return request
}
