package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

// helmQuiet is longer than any pause inside one of helm-controller's reconciles.
const helmQuiet = 2500 * time.Millisecond

// install waits for the releases, and restarts helm-controller with its default flags.
func (s *stage) install(releases int) {
	s.Await(func() error {
		s.audit.awaitQuiet(helmQuiet)
		ready := s.Count((*release.Release).Ready)
		return harness.Unless(ready == releases, "%d of %d releases are Ready", ready, releases)
	})
	s.Must(s.Flux.Restart(s.T.Context()))
	s.Await(func() error {
		return harness.Unless(s.reconciles() >= float64(releases), "helm-controller is still starting")
	})
	s.audit.awaitQuiet(helmQuiet)
}

func (s *stage) reconciles() float64 {
	return s.Metric(s.Flux.MetricsAddr, "controller_runtime_reconcile_total")
}

// with has one of the two watchers, and not the other, watch these ConfigMaps during measure.
func (s *stage) with(column, flag string, configMaps []string, measure func()) {
	label := func(value string) {
		for _, name := range configMaps {
			s.PatchSource("ConfigMap/"+name, "metadata: {labels: {reconcile.fluxcd.io/watch: "+value+"}}")
		}
		s.audit.awaitQuiet(helmQuiet)
	}
	if column == ours {
		s.InstallGate()
		defer s.RemoveGate()
	}
	if column == fluxWatcher {
		label("Enabled")
		defer label("null")
	} else {
		defer s.startWatcher(column, flag).Stop()
		s.audit.awaitQuiet(helmQuiet)
	}
	measure()
}

// untilDeployed returns the milliseconds from the edit until Helm has written the
// release's ConfigMap, and all the requests that the edit caused.
func (s *stage) untilDeployed(name string) (took float64, requests int) {
	took = s.sinceEdit(1, wrote("configmaps", name+"-out"))
	s.audit.awaitQuiet(helmQuiet)
	return took, len(s.audit.matching(request.fromContender))
}

func (b *bench) sharedConfigMap(t harness.T, releases, samples int) {
	releases = b.sized(releases)
	workload := fmt.Sprintf("%d releases with one key each in one ConfigMap; one key edited", releases)
	short := func(n int) string { return fmt.Sprint("build: ", n) }
	s := b.newStage(t, b.helmController)
	var keys []string
	for i := range releases {
		keys = append(keys, app(i), short(i))
	}
	s.Source("ConfigMap/shared", keys...)
	s.Each(releases, func(i int) { s.Release(app(i), harness.From("ConfigMap/shared:"+app(i))) })
	s.install(releases)

	// Flux's watcher goes first, and no key is edited twice: a release that has
	// been reconciled on its own gets a place at the front of Flux's queue.
	order := rand.New(rand.NewPCG(1, 2)).Perm(releases)
	for _, column := range append([]string{fluxWatcher}, b.builds()...) {
		s.with(column, "--debounce=0", []string{"shared"}, func() {
			for range b.samples(samples) {
				name := app(order[s.edits%releases])
				s.edit("shared", name, short)
				took, requests := s.untilDeployed(name)
				b.table.Add(workload, "edit to values deployed, ms", column, took)
				b.table.Add(workload, "edit to the last request that it causes, ms", column, s.sinceEdit(requests, request.fromContender))
				b.table.Add(workload, "API requests, helm-controller's included", column, float64(requests))
			}
		})
	}
}

// installTen is the stage of the workloads in which each release has its own ConfigMap.
func (b *bench) installTen(t harness.T) (s *stage, names []string) {
	s = b.newStage(t, b.helmController)
	for i := range b.sized(10) {
		names = append(names, app(i))
	}
	s.createReleases(len(names))
	s.install(len(names))
	return s, names
}

func (b *bench) metadataOnly(t harness.T) {
	updates := b.samples(120)
	workload := fmt.Sprintf("%d metadata-only updates to sources, two a second", updates)
	s, names := b.installTen(t)
	for _, column := range append(b.builds(), fluxWatcher) {
		s.with(column, "--debounce=0", names, func() {
			s.audit.mark()
			before := s.reconciles()
			for i := range updates {
				s.PatchSource("ConfigMap/"+names[i%len(names)], fmt.Sprintf("metadata: {annotations: {synced: %q}}", fmt.Sprint(column, i)))
				s.pause(500 * time.Millisecond)
			}
			s.audit.awaitQuiet(helmQuiet)
			b.table.Add(workload, "reconciles", column, s.reconciles()-before)
			b.table.Add(workload, "API writes", column, float64(len(s.audit.matching(func(r request) bool { return r.fromContender() && r.writes() }))))
			b.table.Add(workload, "API reads", column, float64(len(s.audit.matching(func(r request) bool { return r.fromContender() && !r.writes() }))))
		})
	}
}

func (b *bench) loneEdit(t harness.T) {
	const workload = "One lone edit"
	s, names := b.installTen(t)
	round := func(column, flag, measure string) {
		s.with(column, flag, names, func() {
			for _, name := range names[:min(b.samples(10), len(names))] {
				s.edit(name, "values.yaml", kilobyte)
				took, _ := s.untilDeployed(name)
				b.table.Add(workload, measure, column, took)
			}
		})
	}
	// Helm slows as a release's history grows to its limit, so the order is balanced.
	columns := append(b.builds(), fluxWatcher)
	backward := slices.Clone(columns)
	slices.Reverse(backward)
	for _, column := range append(columns, backward...) {
		round(column, "--debounce=0", "edit to values deployed, ms")
	}
	for _, build := range b.builds() {
		round(build, "--debounce=2s", "the same at the default debounce, ms")
	}
}
