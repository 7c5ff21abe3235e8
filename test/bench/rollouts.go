package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

var inGroup = harness.Setting("rollout", "shop")

// installGroup is the stage of the workloads in which the members of one group share a ConfigMap.
func (b *bench) installGroup(t harness.T) (s *stage, releases int) {
	s, releases = b.newStage(t, b.helmController), b.sized(40)
	s.Values("shared", kilobyte(0))
	s.Each(releases, func(i int) { s.Release(app(i), harness.From("ConfigMap/shared"), inGroup) })
	s.install(releases)
	return s, releases
}

func (s *stage) awaitAllReady(releases int) {
	s.Await(func() error {
		s.audit.awaitQuiet(helmQuiet)
		return harness.Unless(s.Count((*release.Release).Ready) == releases, "not all are Ready")
	})
}

func (b *bench) badSharedValue(t harness.T) {
	s, releases := b.installGroup(t)
	workload := fmt.Sprintf("One bad value in a ConfigMap that a group of %d releases shares", releases)
	for _, column := range append(b.builds(), fluxWatcher) {
		s.with(column, "--debounce=0", []string{"shared"}, func() {
			for range b.samples(3) {
				s.edit("shared", "values.yaml", func(int) string { return "name: Not_A_Name" })
				s.Await(func() error { return harness.Unless(s.Count((*release.Release).Failed) > 0, "none has failed") })
				s.audit.awaitQuiet(helmQuiet)
				b.table.Add(workload, "releases broken", column, float64(s.Count((*release.Release).Failed)))
				s.edit("shared", "values.yaml", func(int) string { return kilobyte(0) })
				s.awaitAllReady(releases)
			}
		})
	}
}

// costOfStaging has a chart that installs at once. With real pods, each batch also takes a rollout's time.
func (b *bench) costOfStaging(t harness.T) {
	s, releases := b.installGroup(t)
	workload := "One good value in the same"
	sample := func(column, measure string) {
		s.with(column, "--debounce=0", []string{"shared"}, func() {
			s.edit("shared", "values.yaml", kilobyte)
			b.table.Add(workload, measure, column, s.sinceEdit(releases, func(r request) bool { return r.fromContender() && wrote("configmaps", "")(r) }))
			s.awaitAllReady(releases)
		})
	}
	regroup := func(patch string) { s.Each(releases, func(i int) { s.Patch(app(i), patch) }) }
	for range b.samples(3) {
		sample(ours, "edit to all deployed, in a group, ms")
		regroup("metadata: {annotations: {" + release.RolloutAnnotation + ": null}}")
		for _, column := range slices.Concat(b.builds(), []string{fluxWatcher}) {
			sample(column, "the same in no group, ms")
		}
		regroup(inGroup)
	}
}

// largeGroup takes a change through a whole group, with the benchmark in helm-controller's part.
func (b *bench) largeGroup(t harness.T) {
	for _, releases := range []int{b.sized(100), b.sized(1000)} {
		harness.Scope(t, func(t harness.T) {
			s := b.newStage(t, "")
			s.Values("shared", kilobyte(0))
			s.Each(releases, func(i int) {
				s.Release(app(i), harness.From("ConfigMap/shared"), inGroup)
				s.PatchStatus(app(i), s.deployedStatus(app(i), kilobyte(0)))
			})
			x := s.startWatcher(ours, "--debounce=0")
			s.audit.awaitQuiet(helmQuiet)
			s.audit.mark()
			cpu := s.cpuDuring(x.Process, func() {
				s.Values("shared", kilobyte(1))
				s.answerInTurn(releases, kilobyte(1))
				s.pause(100 * time.Millisecond)
			})
			s.audit.awaitQuiet(helmQuiet)
			workload := fmt.Sprintf("A good change goes through a group of %d", releases)
			writes := func(fits func(request) bool) float64 {
				return float64(len(s.audit.matching(func(r request) bool { return r.fromOurs() && r.writes() && fits(r) }))) / float64(releases)
			}
			b.table.Add(workload, "writes for each member", ours, writes(func(request) bool { return true }))
			b.table.Add(workload, "of those, of the RolloutGroup", ours, writes(wrote(api.RolloutGroups.Resource, "")))
			b.table.Add(workload, "CPU for each member, ms", ours, 1000*cpu/float64(releases))
			b.table.Add(workload, "peak memory, MiB", ours, s.peakMiB(x.Process))
		})
	}
}

// answerInTurn writes the status of a successful upgrade for each release as it is triggered.
func (s *stage) answerInTurn(releases int, values string) {
	names := make([]string, releases)
	for i := range names {
		names[i] = app(i)
	}
	slices.Sort(names)
	for _, name := range names {
		rel := s.AwaitRelease(name, "triggered", (*release.Release).Outstanding)
		s.PatchStatus(name, s.deployedStatus(name, values)+fmt.Sprintf("  lastHandledReconcileAt: %q\n", rel.Tokens.Requested))
	}
}
