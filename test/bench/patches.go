package main

import (
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/test/harness"
)

// betweenEdits keeps one sample from the next, and Reloader clear of its client's rate limit.
const betweenEdits = 450 * time.Millisecond

func (b *bench) latency(t harness.T) {
	const measure = "edit stored to patch stored, ms"
	releases := b.sized(200)
	workload := fmt.Sprintf("%d releases with a ConfigMap each; one edited", releases)
	s := b.newStage(t, "")
	s.createReleases(releases)
	round := func(column, resource string, react func(name string)) {
		for range b.samples(20) {
			name := app(s.edits % releases)
			s.audit.awaitQuiet(betweenEdits)
			s.edit(name, "values.yaml", kilobyte)
			react(name)
			s.audit.awaitQuiet(betweenEdits / 10) // so that reading the log competes with nothing
			b.table.Add(workload, measure, column, s.sinceEdit(1, wrote(resource, name)))
		}
	}
	if b.reloader != "" {
		s.createDeployments(releases)
	}
	for range b.samples(5) {
		for _, build := range b.builds() {
			x := s.startWatcher(build, "--debounce=0")
			round(build, "helmreleases", func(string) {})
			x.Stop()
		}
		round(plainClient, "helmreleases", func(name string) {
			_, err := s.Cluster.Clientset.CoreV1().ConfigMaps(s.Namespace).Get(t.Context(), name, metav1.GetOptions{})
			s.Must(err)
			s.Reconcile(name)
		})
		if b.reloader != "" {
			p := s.startReloader(b.reloader)
			round(reloader, "deployments", func(string) {})
			p.Kill()
		}
	}
	b.table.AddP99(workload, measure, "the same at p99, ms")
}

func (b *bench) fanOut(t harness.T) {
	const workers = 4 // the default of --concurrent
	releases := b.sized(1000)
	workload := fmt.Sprintf("One key that %d releases all use, edited", releases)
	s := b.newStage(t, "")
	s.Values("shared", kilobyte(0))
	s.Each(releases, func(i int) { s.Release(app(i), harness.From("ConfigMap/shared")) })
	sample := func(column string, react func()) {
		s.audit.awaitQuiet(betweenEdits)
		s.edit("shared", "values.yaml", kilobyte)
		react()
		s.audit.awaitQuiet(betweenEdits)
		b.table.Add(workload, "edit stored to all patched, ms", column, s.sinceEdit(releases, wrote("helmreleases", "")))
	}
	for range b.samples(5) {
		for _, build := range b.builds() {
			x := s.startWatcher(build, "--debounce=0")
			cpu := s.cpuDuring(x.Process, func() { sample(build, func() {}) })
			b.table.Add(workload, "CPU, s", build, cpu)
			b.table.Add(workload, "reads", build, float64(len(s.audit.matching(func(r request) bool { return r.fromOurs() && !r.writes() }))))
			x.Stop()
		}
		sample(plainClient, func() {
			var patching sync.WaitGroup
			for worker := range workers {
				patching.Go(func() {
					for i := worker; i < releases; i += workers {
						s.Reconcile(app(i))
					}
				})
			}
			patching.Wait()
		})
	}
}
