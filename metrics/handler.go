package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	_ "sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue" // has every named workqueue report to the registry below
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// NewHandler is New with a registry of its own, and the handler that serves that,
// with the metrics of the process, its workqueues and its client.
//
// A registry copies, checks and sorts every series of a scrape, which is too costly for
// the two that each release has (see BenchmarkScrape). So those go straight to the handler.
func NewHandler(version string) (*Recorder, http.Handler) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := newRecorder(registry, version)
	gather := func() ([]*dto.MetricFamily, error) {
		families, err := prometheus.Gatherers{registry, ctrlmetrics.Registry}.Gather()
		return append(families, m.releaseFamilies()...), err
	}
	return m, promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{MaxRequestsInFlight: 4, CoalesceGather: true})
}

// releaseFamilies returns the series that collectReleases makes. They share their labels and values, to save memory.
func (m *Recorder) releaseFamilies() []*dto.MetricFamily {
	all := m.snapshot()
	if len(all) == 0 {
		return nil
	}
	states := &dto.MetricFamily{Name: new(stateName), Help: new(stateHelp), Type: dto.MetricType_GAUGE.Enum()}
	triggers := &dto.MetricFamily{Name: new(triggersName), Help: new(triggersHelp), Type: dto.MetricType_COUNTER.Enum()}
	pairs := map[[2]string]*dto.LabelPair{}
	shared := func(label, value string) *dto.LabelPair {
		key := [2]string{label, value}
		if pairs[key] == nil {
			pairs[key] = &dto.LabelPair{Name: new(label), Value: new(value)}
		}
		return pairs[key]
	}
	nameLabel, one, counters := new("name"), &dto.Gauge{Value: new(1.0)}, map[int]*dto.Counter{}
	states.Metric, triggers.Metric = make([]*dto.Metric, len(all)), make([]*dto.Metric, len(all))
	for i := range all {
		r := &all[i]
		labels := []*dto.LabelPair{{Name: nameLabel, Value: &r.Name}, shared("namespace", r.Namespace), shared("state", string(r.state))}
		if counters[r.triggers] == nil {
			counters[r.triggers] = &dto.Counter{Value: new(float64(r.triggers))}
		}
		states.Metric[i] = &dto.Metric{Label: labels, Gauge: one}
		triggers.Metric[i] = &dto.Metric{Label: labels[:2], Counter: counters[r.triggers]}
	}
	return []*dto.MetricFamily{states, triggers}
}
