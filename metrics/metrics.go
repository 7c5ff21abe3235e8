// Package metrics holds the watcher's Prometheus collectors.
//
// It is a part of the watcher: what it exports serves this module's own commands.
package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const prefix = "values_watcher_"

// New registers the collectors, and returns what the watcher counts with. NewHandler serves the same series at less cost.
func New(registry prometheus.Registerer, version string) *Recorder {
	m := newRecorder(registry, version)
	registry.MustRegister(prometheus.CollectorFunc(m.collectReleases))
	return m
}

// newRecorder registers all but the releases' own series. Counters start at 0, because rate() misses a series' first sample.
func newRecorder(registry prometheus.Registerer, version string) *Recorder {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	m := &Recorder{
		triggers: counter("triggers_total", "Triggers that landed on a HelmRelease.", "reason", "action"),
		skipped:  counter("skipped_total", "Source changes that needed no trigger, once per change and release.", "reason"),
		outcomes: counter("outcomes_total", "How the triggers ended.", "outcome"),
		errors:   counter("trigger_errors_total", "Patches that failed, by HTTP status. Each is retried.", "code"),
		delay: histogram("trigger_delay_seconds", "Time from seeing a change to the patch.",
			.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 600),
		delivery: histogram("delivery_seconds", "Time from seeing a change to its outcome.",
			.1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200),
		watchUp:  gauge("watch_up", "1 while the watch is open. An empty namespace is all of them.", "kind", "namespace"),
		releases: map[release.Key]releaseSeries{},
		held:     map[release.Key]heldRelease{},
		groups:   map[release.GroupID]*schedule.GroupFigures{},
	}
	registry.MustRegister(prometheus.CollectorFunc(m.collectHolds), prometheus.CollectorFunc(m.collectRollouts))
	gauge("build_info", "Always 1.", "version").WithLabelValues(version).Set(1)

	for _, reason := range decide.Reasons() {
		for _, action := range []string{string(decide.Request), string(decide.Force), engine.DryRun} {
			m.triggers.WithLabelValues(string(reason), action)
		}
	}
	startAtZero(m.skipped, decide.Skips())
	startAtZero(m.outcomes, decide.Outcomes())
	startAtZero(m.errors, ErrorCodes())
	return m
}

func startAtZero[T ~string](counter *prometheus.CounterVec, labels []T) {
	for _, label := range labels {
		counter.WithLabelValues(string(label))
	}
}

// Recorder takes the watcher's counts. It is safe for concurrent use.
type Recorder struct {
	triggers, skipped, outcomes, errors *prometheus.CounterVec
	delay, delivery                     prometheus.Histogram
	watchUp                             *prometheus.GaugeVec

	// The series of these are made at each scrape. With a vector, a scrape during a change could see two states of a release, or none.
	mu       sync.Mutex
	releases map[release.Key]releaseSeries
	held     map[release.Key]heldRelease
	groups   map[release.GroupID]*schedule.GroupFigures
}

// Triggered implements engine.Metrics.
func (m *Recorder) Triggered(key release.Key, reason decide.Reason, action string, delay time.Duration) {
	m.countTrigger(key)
	m.delay.Observe(delay.Seconds())
	m.triggers.WithLabelValues(string(reason), action).Inc()
}

// Skipped implements engine.Metrics.
func (m *Recorder) Skipped(reason decide.Skip, changes int) {
	m.skipped.WithLabelValues(string(reason)).Add(float64(changes))
}

// Ended implements engine.Metrics.
func (m *Recorder) Ended(outcome decide.Outcome, took time.Duration) {
	m.delivery.Observe(took.Seconds())
	m.outcomes.WithLabelValues(string(outcome)).Inc()
}

// PatchFailed implements engine.Metrics.
func (m *Recorder) PatchFailed(err error) { m.errors.WithLabelValues(ErrorCode(err)).Inc() }

// Forget implements engine.Metrics.
func (m *Recorder) Forget(key release.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.releases, key)
	delete(m.held, key)
}

// SetWatchUp takes whether a watch is open.
func (m *Recorder) SetWatchUp(kind, namespace string, up bool) {
	value := 0.0
	if up {
		value = 1
	}
	m.watchUp.WithLabelValues(kind, namespace).Set(value)
}

// ForgetWatches removes the series of all watches.
func (m *Recorder) ForgetWatches() { m.watchUp.Reset() }
