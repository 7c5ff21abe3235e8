package metrics

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	_ "sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue" // has every named workqueue report to the registry below
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/values-watcher/values-watcher/internal/decide/tally"
)

// maxScrapes is how many are served at once.
const maxScrapes = 4

// NewHandler is New with a registry of its own, and the handler that serves that,
// with the metrics of the process, its workqueues and its client.
//
// A registry checks, sorts and holds in memory every series of a scrape. Each release
// has two, so those stay out of it and are written as they are read.
func NewHandler(version string) (tally.Recorder, http.Handler) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := newRecorder(registry, version)
	return m, &handler{prometheus.Gatherers{registry, ctrlmetrics.Registry}, m.releases, make(chan struct{}, maxScrapes)}
}

type handler struct {
	others   prometheus.Gatherer
	releases *releaseCollector
	serving  chan struct{}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case h.serving <- struct{}{}:
		defer func() { <-h.serving }()
	default:
		http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
		return
	}
	families, err := h.others.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	var body io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		defer zipped.Close()
		body = zipped
	}
	// A write fails only if the scraper has gone.
	page := bufio.NewWriterSize(body, 64<<10)
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(page, family)
	}
	h.releases.writeText(page)
	_ = page.Flush()
}
