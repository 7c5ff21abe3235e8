package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	triggersName, triggersHelp = prefix + "release_triggers_total", "Triggers of one watched HelmRelease."
	stateName, stateHelp       = prefix + "release_state", "1 for the state that a watched HelmRelease is in."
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
	state    decide.State
}

func newReleaseCollector() *releaseCollector {
	return &releaseCollector{
		triggers: prometheus.NewDesc(triggersName, triggersHelp, []string{"namespace", "name"}, nil),
		state:    prometheus.NewDesc(stateName, stateHelp, []string{"namespace", "name", "state"}, nil),
		releases: map[release.Key]releaseSeries{},
	}
}

func (c *releaseCollector) setState(key release.Key, state decide.State) {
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
	for _, r := range c.snapshot() {
		out <- prometheus.MustNewConstMetric(c.triggers, prometheus.CounterValue, float64(r.triggers), r.Namespace, r.Name)
		out <- prometheus.MustNewConstMetric(c.state, prometheus.GaugeValue, 1, r.Namespace, r.Name, string(r.state))
	}
}

type namedSeries struct {
	release.Key
	releaseSeries
}

func (c *releaseCollector) snapshot() []namedSeries {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := make([]namedSeries, 0, len(c.releases))
	for key, series := range c.releases {
		all = append(all, namedSeries{key, series})
	}
	return all
}
