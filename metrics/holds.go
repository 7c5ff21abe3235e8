package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

var (
	heldDesc    = prometheus.NewDesc(prefix+"held_releases", "Releases whose trigger a hold keeps back.", []string{"hold"}, nil)
	longestDesc = prometheus.NewDesc(prefix+"longest_hold_seconds", "How long the oldest of those has been held.", []string{"hold"}, nil)
)

type heldRelease struct {
	by    schedule.Hold
	since time.Time
}

// SetHold implements engine.Metrics.
func (m *Recorder) SetHold(key release.Key, wait *schedule.Wait) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wait == nil {
		delete(m.held, key)
	} else {
		m.held[key] = heldRelease{wait.Hold, wait.Since}
	}
}

// collectHolds sums up the held releases, so that one cause that holds many is one series.
func (m *Recorder) collectHolds(out chan<- prometheus.Metric) {
	count, longest := map[schedule.Hold]int{}, map[schedule.Hold]time.Duration{}
	m.mu.Lock()
	for _, held := range m.held {
		count[held.by]++
		longest[held.by] = max(longest[held.by], time.Since(held.since))
	}
	m.mu.Unlock()
	for _, name := range schedule.Holds() {
		out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, float64(count[name]), string(name))
		out <- prometheus.MustNewConstMetric(longestDesc, prometheus.GaugeValue, longest[name].Seconds(), string(name))
	}
}
