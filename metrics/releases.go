package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	triggersName, triggersHelp = prefix + "release_triggers_total", "Triggers of one watched HelmRelease."
	stateName, stateHelp       = prefix + "release_state", "1 for the state that a watched HelmRelease is in."
)

var (
	triggersDesc = prometheus.NewDesc(triggersName, triggersHelp, []string{"namespace", "name"}, nil)
	stateDesc    = prometheus.NewDesc(stateName, stateHelp, []string{"namespace", "name", "state"}, nil)
)

type releaseSeries struct {
	triggers int
	state    decide.State
}

// SetState implements engine.Metrics.
func (m *Recorder) SetState(key release.Key, state decide.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.releases[key] = releaseSeries{m.releases[key].triggers, state}
}

// countTrigger does not bring back a release that went while its patch was in flight.
func (m *Recorder) countTrigger(key release.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if series, ok := m.releases[key]; ok {
		series.triggers++
		m.releases[key] = series
	}
}

func (m *Recorder) collectReleases(out chan<- prometheus.Metric) {
	for _, r := range m.snapshot() {
		out <- prometheus.MustNewConstMetric(triggersDesc, prometheus.CounterValue, float64(r.triggers), r.Namespace, r.Name)
		out <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, 1, r.Namespace, r.Name, string(r.state))
	}
}

type namedSeries struct {
	release.Key
	releaseSeries
}

func (m *Recorder) snapshot() []namedSeries {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := make([]namedSeries, 0, len(m.releases))
	for key, series := range m.releases {
		all = append(all, namedSeries{key, series})
	}
	return all
}
