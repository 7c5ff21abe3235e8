package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fluxcd/pkg/chartutil"
	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/harness"
)

func (b *bench) unrelatedSecrets(t harness.T) {
	const streamingLists = "KUBE_FEATURE_WatchListClient" // client-go's switch, in the children's environment
	releases, secrets := min(b.sized(100), 100), b.sized(20000)
	s := newStage(t, "")
	s.createReleases(releases)
	s.createDeployments(releases)
	defer func() { _ = os.Unsetenv(streamingLists) }()
	measure := func(workload string, streaming bool) {
		s.Must(os.Setenv(streamingLists, fmt.Sprint(streaming)))
		what := "peak memory, streaming lists " + map[bool]string{true: "on", false: "off"}[streaming] + ", MiB"
		for range b.samples(3) {
			x := s.startWatcher()
			b.table.add(workload, what, ours, s.peakMiB(x.Process))
			x.Stop()
			if b.reloader != "" {
				p := s.startReloader(b.reloader)
				b.table.add(workload, what, reloader, s.peakMiB(p))
				p.Kill()
			}
		}
	}
	measure(fmt.Sprintf("%d releases", releases), true)

	workload := fmt.Sprintf("The same with %d unrelated 2 KiB Secrets", secrets)
	x := s.startWatcher()
	s.Each(secrets, func(i int) { s.Source(fmt.Sprint("Secret/unrelated", i), "key", strings.Repeat("x", 2048)) })
	b.table.add(workload, "peak memory while they are created, MiB", ours, s.peakMiB(x.Process))
	x.Stop()
	measure(workload, true)
	measure(workload, false)
}

func (b *bench) manyReleases(t harness.T) {
	releases := b.sized(5000)
	workload := fmt.Sprintf("%d up-to-date releases with a 1 KB source each", releases)
	s := newStage(t, "")
	s.createReleases(releases)
	s.Each(releases, func(i int) { s.PatchStatus(app(i), s.deployedStatus(app(i), kilobyte(i))) })
	for range b.samples(3) {
		s.audit.awaitQuiet(betweenEdits)
		s.audit.mark()
		began := time.Now()
		x := s.startWatcher()
		b.table.add(workload, "start to ready, s", ours, time.Since(began).Seconds())
		x.AwaitMetric(float64(releases), "release_state", "state=current")
		b.table.add(workload, "idle CPU, % of a core", ours, s.cpuPercent(x.Process, time.Duration(b.samples(30))*time.Second))
		b.table.add(workload, "peak memory, one scrape included, MiB", ours, s.peakMiB(x.Process))
		b.table.add(workload, "API writes", ours, float64(len(s.audit.matching(func(r request) bool { return r.fromOurs() && r.writes() }))))
		x.Stop()
	}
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
