package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
	measure := func(name string, coversAll func(report string) bool, args ...string) {
		began := time.Now()
		stdout, stderr, _ := s.Command(s.Cluster.Config, append(args, "-n", s.Namespace)...)
		b.table.Add(workload, name, ours, time.Since(began).Seconds())
		s.Must(harness.Unless(coversAll(stdout), "%v has not reported on each release: %.300s%s", args, stdout, stderr))
	}
	allCurrent := func(report string) bool { return strings.Count(report, " current ") == releases }
	allEdited := regexp.MustCompile(fmt.Sprintf(`^%d releases +upgrade .*\n +log.level: info -> debug\n`, releases)).MatchString
	for range b.samples(5) {
		measure("status, s", allCurrent, "status")
		measure("diff of an edit that upgrades all, s", allEdited, "diff", "-f", input)
	}
}
