package main

import (
	"fmt"
	"time"

	"github.com/fluxcd/pkg/chartutil"
	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/harness"
)

func (b *bench) manyReleases(t harness.T, releases, samples int) {
	releases = b.sized(releases)
	workload := fmt.Sprintf("%d up-to-date releases with a 1 KB source each", releases)
	s := b.newStage(t, "")
	s.createReleases(releases)
	s.Each(releases, func(i int) { s.PatchStatus(app(i), s.deployedStatus(app(i), kilobyte(i))) })
	for _, build := range b.rounds(samples) {
		s.audit.awaitQuiet(betweenEdits)
		s.audit.mark()
		x := b.timeStart(s, build, workload)
		x.AwaitMetric(float64(releases), "release_state", "state=current")
		b.table.Add(workload, "idle CPU, % of a core", build, s.cpuPercent(x.Process, time.Duration(b.samples(10))*time.Second))
		b.table.Add(workload, "CPU for one status update, ms", build, 1000*s.cpuPerStatusUpdate(x, min(releases, 1000)))
		b.table.Add(workload, "CPU for one scrape, ms", build, 1000*s.cpuPerScrape(x))
		b.table.Add(workload, "peak memory, all that included, MiB", build, s.peakMiB(x.Process))
		b.table.Add(workload, "API writes", build, float64(len(s.audit.matching(func(r request) bool { return r.fromOurs() && r.writes() }))))
		x.Stop()
	}
}

// largeValues has sources as large as Kubernetes allows.
func (b *bench) largeValues(t harness.T) {
	releases, size := b.sized(16), min(b.sized(1_040_000), 1_040_000)
	s := b.newStage(t, "")
	s.createLargeReleases(releases, size)
	measure := func(workload string) {
		for _, build := range b.rounds(3) {
			s.audit.awaitQuiet(betweenEdits)
			x := b.timeStart(s, build, workload)
			b.table.Add(workload, "peak memory, MiB", build, s.peakMiB(x.Process))
			x.Stop()
		}
	}
	measure(fmt.Sprintf("%d releases with a %d KB source each", releases, size/1000))
	s.Each(releases, func(i int) { s.Patch(app(i), harness.From("ConfigMap/"+app(0))) })
	measure(fmt.Sprintf("%d releases that share one such source", releases))
}

func (b *bench) manyLargeValues(t harness.T) {
	releases, size := b.sized(160), min(b.sized(1_040_000), 1_040_000)
	workload := fmt.Sprintf("%d releases with a %d KB source each", releases, size/1000)
	s := b.newStage(t, "")
	s.createLargeReleases(releases, size)
	for _, build := range b.builds() {
		x := b.timeStart(s, build, workload)
		b.table.Add(workload, "peak memory, MiB", build, s.peakMiB(x.Process))
		x.Stop()
	}
}

func (s *stage) createLargeReleases(n, size int) {
	s.Each(n, func(i int) {
		s.Values(app(i), ordinaryValues(size, i))
		s.Release(app(i), harness.From("ConfigMap/"+app(i)))
	})
}

func (b *bench) timeStart(s *stage, build, workload string) *harness.Watcher {
	began := time.Now()
	x := s.startWatcher(build)
	b.table.Add(workload, "start to ready, s", build, time.Since(began).Seconds())
	b.table.Add(workload, "CPU until ready, s", build, s.cpuSeconds(x.Process))
	return x
}

// cpuPerStatusUpdate writes statuses that call for nothing, as helm-controller does at each interval.
func (s *stage) cpuPerStatusUpdate(x *harness.Watcher, updates int) float64 {
	s.edits++
	return s.cpuDuring(x.Process, func() {
		s.Each(updates, func(i int) {
			s.PatchStatus(app(i), fmt.Sprintf("status: {lastAttemptedReleaseActionDuration: %ds}", s.edits))
		})
		s.audit.awaitQuiet(betweenEdits)
	}) / float64(updates)
}

// cpuPerScrape scrapes often enough for the garbage of it to reach its peak.
func (s *stage) cpuPerScrape(x *harness.Watcher) float64 {
	const scrapes = 20
	return s.cpuDuring(x.Process, func() {
		for range scrapes {
			x.Metrics()
		}
	}) / scrapes
}

// deployedStatus is a status of the size that helm-controller writes after an upgrade to these values.
func (s *stage) deployedStatus(name, values string) string {
	parsed := map[string]any{}
	s.Must(yaml.Unmarshal([]byte(values), &parsed))
	const when = "'2026-01-01T00:00:00Z'"
	return fmt.Sprintf(`
status:
  observedGeneration: 1
  lastAttemptedGeneration: 1
  lastAttemptedConfigDigest: %[2]s
  lastAttemptedReleaseAction: upgrade
  lastAttemptedRevision: 1.0.0
  helmChart: apps/apps-%[1]s
  storageNamespace: apps
  conditions:
    - &ready {type: Ready, status: "True", reason: UpgradeSucceeded, observedGeneration: 1, lastTransitionTime: %[3]s,
       message: Helm upgrade succeeded for release apps/%[1]s.v2 with chart echo@1.0.0}
    - {<<: *ready, type: Released}
  history:
    - &latest {name: %[1]s, namespace: apps, version: 2, status: deployed, chartName: echo, chartVersion: 1.0.0,
       digest: "%[2]s", configDigest: "%[2]s", firstDeployed: %[3]s, lastDeployed: %[3]s}
    - {<<: *latest, version: 1, status: superseded}
`, name, chartutil.DigestValues(digest.SHA256, parsed), when)
}
