package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/values-watcher/values-watcher/test/harness"
)

func (b *bench) unrelatedSecrets(t harness.T) {
	const streamingLists = "KUBE_FEATURE_WatchListClient" // client-go's switch, in the children's environment
	releases, secrets := min(b.sized(100), 100), b.sized(20000)
	s := b.newStage(t, "")
	s.createReleases(releases)
	s.createDeployments(releases)
	defer func() { _ = os.Unsetenv(streamingLists) }()
	measure := func(workload string, streaming bool) {
		s.Must(os.Setenv(streamingLists, fmt.Sprint(streaming)))
		what := "peak memory, streaming lists " + map[bool]string{true: "on", false: "off"}[streaming] + ", MiB"
		for range b.samples(3) {
			for _, build := range b.builds() {
				x := s.startWatcher(build)
				b.table.Add(workload, what, build, s.peakMiB(x.Process))
				x.Stop()
			}
			if b.reloader != "" {
				p := s.startReloader(b.reloader)
				b.table.Add(workload, what, reloader, s.peakMiB(p))
				p.Kill()
			}
		}
	}
	measure(fmt.Sprintf("%d releases", releases), true)

	workload := fmt.Sprintf("The same with %d unrelated 2 KiB Secrets", secrets)
	x := s.startWatcher(ours)
	s.Each(secrets, func(i int) { s.Source(fmt.Sprint("Secret/unrelated", i), "key", strings.Repeat("x", 2048)) })
	b.table.Add(workload, "peak memory while they are created, MiB", ours, s.peakMiB(x.Process))
	x.Stop()
	measure(workload, true)
	measure(workload, false)
}
