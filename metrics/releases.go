package metrics

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/tally"
)

// releaseCollector makes each release's two series at scrape time. With a
// vector, a scrape during a change of state could see two states, or none.
type releaseCollector struct {
	triggers, state *prometheus.Desc

	mu       sync.Mutex
	releases map[release.Key]releaseSeries
}

type releaseSeries struct {
	triggers int
	state    tally.State
}

func newReleaseCollector() *releaseCollector {
	return &releaseCollector{
		triggers: prometheus.NewDesc(prefix+"release_triggers_total", "Triggers of one watched HelmRelease.",
			[]string{"namespace", "name"}, nil),
		state: prometheus.NewDesc(prefix+"release_state", "1 for the state that a watched HelmRelease is in.",
			[]string{"namespace", "name", "state"}, nil),
		releases: map[release.Key]releaseSeries{},
	}
}

func (c *releaseCollector) setState(key release.Key, state tally.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	series := c.releases[key]
	series.state = state
	c.releases[key] = series
}

// countTrigger does not bring back a release that went while its patch was in flight.
func (c *releaseCollector) countTrigger(key release.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if series, ok := c.releases[key]; ok {
		series.triggers++
		c.releases[key] = series
	}
}

func (c *releaseCollector) forget(key release.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.releases, key)
}

func (c *releaseCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.triggers
	out <- c.state
}

// Collect shares labels between series, which MustNewConstMetric cannot. With
// thousands of releases, a scrape is when the process needs the most memory.
func (c *releaseCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	releases := maps.Clone(c.releases)
	c.mu.Unlock()

	nameLabel, one := new("name"), &dto.Gauge{Value: new(1.0)}
	pairs := map[[2]string]*dto.LabelPair{}
	pair := func(name, value string) *dto.LabelPair {
		if pairs[[2]string{name, value}] == nil {
			pairs[[2]string{name, value}] = &dto.LabelPair{Name: new(name), Value: new(value)}
		}
		return pairs[[2]string{name, value}]
	}
	for key, r := range releases {
		labels := []*dto.LabelPair{{Name: nameLabel, Value: new(key.Name)}, pair("namespace", key.Namespace), pair("state", string(r.state))}
		out <- &sample{desc: c.triggers, labels: labels[:2], counter: &dto.Counter{Value: new(float64(r.triggers))}}
		out <- &sample{desc: c.state, labels: labels, gauge: one}
	}
}

// sample is a counter or a gauge, with its labels in the order of their names.
type sample struct {
	desc    *prometheus.Desc
	labels  []*dto.LabelPair
	counter *dto.Counter
	gauge   *dto.Gauge
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(m *dto.Metric) error {
	m.Label, m.Counter, m.Gauge = s.labels, s.counter, s.gauge
	return nil
}
