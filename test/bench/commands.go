package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/test/harness"
)

// commands times status and diff over releases that each have a source of their own, and one that they share.
func (b *bench) commands(t harness.T) {
	releases := b.sized(1000)
	workload := fmt.Sprintf("%d releases with a 1 KB source each and one that they share", releases)
	s := b.newStage(t, "")
	s.Values("common", "log: {level: info}")
	s.Each(releases, func(i int) {
		s.Values(app(i), kilobyte(i))
		s.Release(app(i), harness.From("ConfigMap/common", "ConfigMap/"+app(i)))
		s.PatchStatus(app(i), s.deployedStatus(app(i), kilobyte(i)+"\nlog: {level: info}"))
	})
	input := filepath.Join(filepath.Dir(s.Kubeconfig(s.Cluster.Config)), "edit.yaml")
	s.Must(os.WriteFile(input, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: common}, data: {values.yaml: 'log: {level: debug}'}}"), 0o600))
	measure := func(name, want string, args ...string) {
		began := time.Now()
		stdout, stderr, _ := s.Command(s.Cluster.Config, append(args, "-n", s.Namespace)...)
		b.table.Add(workload, name, ours, time.Since(began).Seconds())
		s.Must(harness.Unless(strings.Count(stdout, want) == releases, "%v did not say %q of each release: %.300s%s", args, want, stdout, stderr))
	}
	for range b.samples(5) {
		measure("status, s", " current ", "status")
		measure("diff of an edit that upgrades all, s", "log.level: info -> debug", "diff", "-f", input)
	}
}
