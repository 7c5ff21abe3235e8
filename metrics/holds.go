package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// holdCollector sums up the held releases at scrape time, so that one cause that holds many is one series.
type holdCollector struct {
	count, longest *prometheus.Desc

	mu   sync.Mutex
	held map[release.Key]heldRelease
}

type heldRelease struct {
	by    schedule.Hold
	since time.Time
}

func newHoldCollector() *holdCollector {
	return &holdCollector{
		count:   prometheus.NewDesc(prefix+"held_releases", "Releases whose trigger a hold keeps back.", []string{"hold"}, nil),
		longest: prometheus.NewDesc(prefix+"longest_hold_seconds", "How long the oldest of those has been held.", []string{"hold"}, nil),
		held:    map[release.Key]heldRelease{},
	}
}

func (c *holdCollector) set(key release.Key, wait *schedule.Wait) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if wait == nil {
		delete(c.held, key)
	} else {
		c.held[key] = heldRelease{wait.Hold, wait.Since}
	}
}

func (c *holdCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.count
	out <- c.longest
}

func (c *holdCollector) Collect(out chan<- prometheus.Metric) {
	count, longest := map[schedule.Hold]int{}, map[schedule.Hold]time.Duration{}
	c.mu.Lock()
	for _, held := range c.held {
		count[held.by]++
		longest[held.by] = max(longest[held.by], time.Since(held.since))
	}
	c.mu.Unlock()
	for _, name := range schedule.Holds() {
		out <- prometheus.MustNewConstMetric(c.count, prometheus.GaugeValue, float64(count[name]), string(name))
		out <- prometheus.MustNewConstMetric(c.longest, prometheus.GaugeValue, longest[name].Seconds(), string(name))
	}
}
