package metrics

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

var (
	membersDesc = prometheus.NewDesc(prefix+"rollout_members", "Members of a staged rollout, by stage.", []string{"group", "stage"}, nil)
	haltedDesc  = prometheus.NewDesc(prefix+"rollout_halted", "1 for the failed HelmRelease that keeps a change from the rest of its group.",
		[]string{"group", "namespace", "name"}, nil)
)

// SetRollout implements engine.Metrics.
func (m *Recorder) SetRollout(id release.GroupID, progress *schedule.GroupFigures) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if progress == nil {
		delete(m.groups, id)
	} else {
		m.groups[id] = progress
	}
}

// collectRollouts makes all the series of a group from one report, so that its stages always add up.
func (m *Recorder) collectRollouts(out chan<- prometheus.Metric) {
	m.mu.Lock()
	groups := maps.Clone(m.groups)
	m.mu.Unlock()
	for id, p := range groups {
		for _, stage := range decide.Stages() {
			out <- prometheus.MustNewConstMetric(membersDesc, prometheus.GaugeValue, float64(p.Members[stage]), id.String(), string(stage))
		}
		for _, by := range p.HaltedBy {
			out <- prometheus.MustNewConstMetric(haltedDesc, prometheus.GaugeValue, 1, id.String(), by.Namespace, by.Name)
		}
	}
}
