package metrics

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// lines returns what a handler serves about our own metrics, in order.
func lines(t *testing.T, handler http.Handler, compressed bool) []string {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	response, err := (&http.Client{Transport: &http.Transport{DisableCompression: !compressed}}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.Uncompressed != compressed {
		t.Fatalf("error %v; compressed: %t", err, response.Uncompressed)
	}
	return slices.DeleteFunc(slices.Sorted(strings.Lines(string(body))), func(line string) bool { return !strings.Contains(line, prefix) })
}

func TestHandlerServesWhatARegistryWould(t *testing.T) {
	plain, registry := setUp()
	quick, handler := NewHandler("v1.2.3")
	for _, m := range []*Recorder{plain, quick} {
		m.SetState(web, decide.StateStalled)
		m.SetState(api, decide.StateCurrent)
		m.Triggered(web, decide.Changed, string(decide.Request), 0)
	}
	for _, compressed := range []bool{false, true} {
		if diff := cmp.Diff(lines(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), compressed), lines(t, handler, compressed)); diff != "" {
			t.Errorf("(-registry +handler):\n%s", diff)
		}
	}
}

func BenchmarkScrape(b *testing.B) {
	for _, releases := range []int{5000, 50000} {
		registry := prometheus.NewRegistry()
		plain := New(registry, "v1")
		ours, handler := NewHandler("v1")
		for i := range releases {
			key := release.Key{Namespace: fmt.Sprint("team-", i%100), Name: fmt.Sprint("web-", i)}
			plain.SetState(key, decide.StateCurrent)
			ours.SetState(key, decide.StateCurrent)
		}
		for name, h := range map[string]http.Handler{"handler": handler, "registry": promhttp.HandlerFor(registry, promhttp.HandlerOpts{})} {
			b.Run(fmt.Sprint(name, "/", releases), func(b *testing.B) {
				request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
				request.Header.Set("Accept-Encoding", "gzip")
				b.ReportAllocs()
				for b.Loop() {
					h.ServeHTTP(&httptest.ResponseRecorder{}, request)
				}
			})
		}
	}
}
