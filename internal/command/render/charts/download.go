package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

const (
	downloadTime = 2 * time.Minute
	// answerTime bounds the wait for source-controller's first byte. A NetworkPolicy drops the request without an answer.
	answerTime = 10 * time.Second
)

var errNoAnswer = errors.New("it does not answer")

// download is the key of a file that is fetched once.
type download struct {
	what, address string
	access
}

// artifact downloads a file from source-controller, unless the cache has one of its digest.
func (f *Finder) artifact(ctx context.Context, a *gitops.Artifact, limit int64, disk cache) (Archive, error) {
	key := download{what: "artifact", address: cmp.Or(a.Digest, a.URL)}
	archive, err := f.archives.Try(key, func() (Archive, error) {
		if kept, _, found := disk.chart(key); found {
			return kept, nil
		}
		client, address, err := f.routeTo(a.URL)
		if err != nil {
			return Archive{}, err
		}
		data, err := f.getPromptly(ctx, request{client: client, address: address, limit: limit})
		if err != nil {
			return Archive{}, err
		}
		served, want := newArchive(data), digest.Digest(a.Digest)
		if want.Validate() != nil {
			return served, nil
		} else if want.Algorithm().FromBytes(data) != want {
			return Archive{}, errors.New("it does not match its digest")
		}
		disk.keepChart(key, served, validator{})
		return served, nil
	})
	if err != nil {
		return archive, fmt.Errorf("source-controller's copy: %w", err)
	}
	return archive, nil
}

// routeTo sends a request for a Service's address, which only pods can resolve, through the API server.
func (f *Finder) routeTo(artifactURL string) (*http.Client, *url.URL, error) {
	address, err := url.Parse(artifactURL)
	if err != nil {
		return nil, nil, errors.New("its URL is malformed")
	}
	labels := strings.Split(address.Hostname(), ".")
	if len(labels) < 3 || labels[2] != "svc" {
		return http.DefaultClient, address, nil
	}
	server, _, err := rest.DefaultServerUrlFor(f.Cluster.Client.Config)
	if err != nil {
		return nil, nil, err
	}
	service, file := labels[0]+":"+cmp.Or(address.Port(), "80"), address.JoinPath().Path // cleaned, so that it stays below the proxy
	return f.Cluster.Client.HTTP, server.JoinPath("api/v1/namespaces", labels[1], "services", service, "proxy", file), nil
}

// getPromptly gives up on a server that is silent, and does not ask that one again.
func (f *Finder) getPromptly(ctx context.Context, r request) ([]byte, error) {
	if _, silent := f.unreachable.Load(r.address.Host); silent {
		return nil, errNoAnswer
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(answerTime, func() {
		f.unreachable.Store(r.address.Host, true)
		cancel(errNoAnswer)
	})
	defer patience.Stop()
	direct := *r.client // a redirect would carry the cluster's credentials elsewhere
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { patience.Stop() }})
	r.client = &direct
	data, _, err := r.get(ctx)
	return data, err
}

// statusError is an answer other than 200.
type statusError int

func (code statusError) Error() string {
	return fmt.Sprintf("the server answers %d %s", int(code), http.StatusText(int(code)))
}

// request is a download from a server.
type request struct {
	client  *http.Client
	address *url.URL
	// user is "" for no login.
	user, password string
	limit          int64
	// verbatim asks for the bytes as they are stored. Some servers call the gzip of an archive its Content-Encoding, which Go would undo.
	verbatim bool
	// known is the version of which we have a copy, if any. If the server confirms it, the request ends with errUnchanged.
	known validator
}

// get downloads an archive.
func (r request) get(ctx context.Context) (data []byte, served validator, err error) {
	r.verbatim = true
	served, err = r.stream(ctx, func(body io.Reader) (err error) {
		data, err = io.ReadAll(body)
		return err
	})
	return data, served, err
}

// stream hands a file to a reader as it arrives. Its errors hold neither the URL, which may have a password, nor the server's words.
func (r request) stream(ctx context.Context, read func(io.Reader) error) (validator, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTime)
	defer cancel()
	asked, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address.String(), nil)
	if err != nil {
		return validator{}, errors.New("its URL is malformed")
	}
	if r.verbatim {
		asked.Header.Set("Accept-Encoding", "identity")
	}
	if r.user != "" {
		asked.SetBasicAuth(r.user, r.password)
	}
	r.known.condition(asked)
	response, err := r.client.Do(asked) //nolint:gosec // fetching what the user's manifests name is the purpose
	if err != nil {
		return validator{}, errors.Unwrap(err) // Do returns only a *url.Error
	}
	defer response.Body.Close()
	notModified := response.StatusCode == http.StatusNotModified && r.known != validator{}
	switch {
	case notModified && r.known.confirmedBy(response):
		return r.known, errUnchanged
	case notModified:
		r.known = validator{}
		return r.stream(ctx, read)
	case response.StatusCode != http.StatusOK:
		return validator{}, statusError(response.StatusCode)
	case response.ContentLength > r.limit:
		return validator{}, tooLarge(r.limit)
	}
	err = read(http.MaxBytesReader(nil, response.Body, r.limit))
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		return validator{}, tooLarge(r.limit)
	}
	return validatorOf(response), err
}

func tooLarge(limit int64) error { return fmt.Errorf("it is larger than %d MiB", limit>>20) }
