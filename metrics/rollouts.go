package metrics

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// rolloutCollector makes each group's series at scrape time, so that its stages always add up.
type rolloutCollector struct {
	members, halted *prometheus.Desc

	mu     sync.Mutex
	groups map[release.GroupID]*schedule.Figures
}

func newRolloutCollector() *rolloutCollector {
	return &rolloutCollector{
		members: prometheus.NewDesc(prefix+"rollout_members", "Members of a staged rollout, by stage.", []string{"group", "stage"}, nil),
		halted: prometheus.NewDesc(prefix+"rollout_halted", "1 for the failed HelmRelease that keeps a change from the rest of its group.",
			[]string{"group", "namespace", "name"}, nil),
		groups: map[release.GroupID]*schedule.Figures{},
	}
}

func (c *rolloutCollector) set(id release.GroupID, progress *schedule.Figures) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups[id] = progress; progress == nil {
		delete(c.groups, id)
	}
}

func (c *rolloutCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.members
	out <- c.halted
}

func (c *rolloutCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	groups := maps.Clone(c.groups)
	c.mu.Unlock()
	for id, p := range groups {
		for _, stage := range decide.Stages() {
			out <- prometheus.MustNewConstMetric(c.members, prometheus.GaugeValue, float64(p.Members[stage]), id.String(), string(stage))
		}
		for _, by := range p.HaltedBy {
			out <- prometheus.MustNewConstMetric(c.halted, prometheus.GaugeValue, 1, id.String(), by.Namespace, by.Name)
		}
	}
}
