package metrics

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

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

func (c *releaseCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	releases := maps.Clone(c.releases)
	c.mu.Unlock()
	for key, series := range releases {
		out <- prometheus.MustNewConstMetric(c.triggers, prometheus.CounterValue, float64(series.triggers), key.Namespace, key.Name)
		out <- prometheus.MustNewConstMetric(c.state, prometheus.GaugeValue, 1, key.Namespace, key.Name, string(series.state))
	}
}
