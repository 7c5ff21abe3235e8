package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/test/harness"
)

var helmRepository = schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: "HelmRepository"}

// commands times each command on releases that Helm has installed. Each has a source of its own, and one that they share.
func (b *bench) commands(t harness.T, releases int) {
	releases = b.sized(releases)
	workload := fmt.Sprintf("Commands on a group of %d releases", releases)
	s := b.newStage(t, b.helmController)
	s.Foreign(helmRepository, "charts", "spec: {url: 'https://charts.example'}").
		SetStatus(`{observedGeneration: $GENERATION, artifact: {revision: one}, conditions: [{type: Ready, status: "True", observedGeneration: $GENERATION}]}`)
	s.Values("common", "log: {level: info}")
	s.Each(releases, func(i int) {
		s.Values(app(i), kilobyte(i))
		s.Release(app(i), harness.From("ConfigMap/common", "ConfigMap/"+app(i)), inGroup)
	})
	s.awaitAllReady(releases)
	s.InstallGate()
	x := s.startWatcher(ours)
	x.AwaitMetric(float64(releases), "release_state", "state=current")
	s.audit.awaitQuiet(helmQuiet)

	input := filepath.Join(filepath.Dir(s.Kubeconfig(s.Cluster.Config)), "edit.yaml")
	s.Must(os.WriteFile(input, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: common}, data: {values.yaml: 'log: {level: debug}'}}"), 0o600))
	// measure fails unless the output has the pattern so many times.
	measure := func(samples int, command, pattern string, times int) {
		args := strings.Fields(strings.NewReplacer("FILE", input, "NAME", app(0)).Replace(command))
		for range b.samples(samples) {
			began := time.Now()
			stdout, stderr, _ := s.Command(s.Cluster.Config, append(args, "-n", s.Namespace)...)
			b.table.Add(workload, command+", s", ours, time.Since(began).Seconds())
			found := len(regexp.MustCompile(pattern).FindAllString(stdout, -1))
			s.Must(harness.Unless(found == times, "%s has said %q %d times: %.500s%.500s", command, pattern, found, stdout, stderr))
		}
	}
	measure(5, "status", " current ", releases)
	measure(5, "explain NAME", "is not stuck", 1)
	measure(5, "values NAME", `log\.level`, 1)
	measure(5, "history NAME", " deployed ", 1)
	measure(5, "diff -f FILE", fmt.Sprintf(`^%d releases +upgrade .*\n +log.level: info -> debug\n`, releases), 1)
	measure(5, "wait NAME", " delivered  ", 1)
	measure(5, "wait", " delivered  ", releases)

	s.PatchNamespace(harness.Setting("freeze", "true"))
	s.Values("common", "log: {level: debug}")
	x.AwaitMetric(float64(releases), "release_state", "state=waiting")
	s.AwaitRolloutGroup("shop", api.Progressing)
	s.audit.awaitQuiet(4 * helmQuiet) // a wait is reported after five seconds
	x.Stop()                          // or it would act on the approvals meanwhile
	measure(5, "rollouts", fmt.Sprintf("%d pending", releases), 1)
	measure(1, "approve --group shop --yes", "(?i)approved", releases)
}
