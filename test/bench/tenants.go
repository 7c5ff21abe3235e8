package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/heavy"
)

func heavyTenants() (all []workload) {
	for _, tenant := range heavy.Tenants {
		all = append(all, workload{"tenant-" + tenant.Name, false, func(b *bench, t harness.T) { b.heavyTenant(t, tenant) }})
	}
	return all
}

// heavyTenant edits a neighbour's values while the watcher is busy with an edit of the tenant's.
// The neighbour has a release with 1 KB of values, and one with 100 KB, which needs a queue for its merge.
func (b *bench) heavyTenant(t harness.T, tenant heavy.Tenant) {
	s := b.newStage(t, "")
	sizes := []int{1000, 100_000}
	for i, size := range sizes {
		s.Values(app(i), ordinaryValues(size, 0))
		s.Release(app(i), harness.From("ConfigMap/"+app(i)))
	}
	other := s.Neighbour()
	tenant.Create(other, b.sized)
	for _, build := range b.builds() {
		s.audit.awaitQuiet(betweenEdits)
		events := len(other.Events("", ""))
		s.Binary = s.binaries[build]
		x := s.Launch(s.Shipped(), "--debounce=0", "--flap-interval=0")
		x.AwaitLog("watching")
		x.AwaitState(app(0), "current")
		x.AwaitState(app(1), "current")
		samples := b.samples(2)
		if build == baseline {
			samples = 1 // each can take minutes
		}
		for range samples {
			for i, size := range sizes {
				tenant.Edit(other, s.edits+1)
				s.pause(100 * time.Millisecond)
				s.edit(app(i), "values.yaml", func(n int) string { return ordinaryValues(size, n) })
				edited := s.audit.await(1, func(r request) bool { return r.fromBench() && wrote("configmaps", app(i))(r) })
				b.table.Add(tenant.Holds, "a neighbour's edit to its patch, ms", build, milliseconds(edited, s.audit.await(1, wrote("helmreleases", app(i)))))
			}
		}
		if build == ours { // the baseline can need many minutes more
			x.AwaitReady()
			s.awaitIdle(x.Process)
		}
		b.table.Add(tenant.Holds, "peak memory, MiB", build, s.peakMiB(x.Process))
		x.Kill()
		b.table.Add(tenant.Holds, "events", build, float64(len(other.Events("", ""))-events))
	}
	b.table.Add(tenant.Holds, "peak memory of status, explain, diff, values and history, MiB", ours, s.commandsPeakMiB(other.Namespace))
}

// commandsPeakMiB returns the most memory that any of the commands takes on a heavy tenant.
func (s *stage) commandsPeakMiB(namespace string) (peak float64) {
	input := filepath.Join(s.Cluster.Dir, "edit.yaml")
	manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {more: x, values.yaml: 'a: 1'}}", heavy.Source)
	s.Must(os.WriteFile(input, []byte(manifest), 0o600))
	for _, args := range [][]string{{"status", "-o", "json"}, {"explain", heavy.Release}, {"diff", "-f", input}, {"values", heavy.Release}, {"history", heavy.Release}} {
		began := time.Now()
		p, err := cluster.StartProcess(s.Cluster.Dir, nil, s.binaries[ours], append(args, "-n", namespace, "--kubeconfig", s.Cluster.Kubeconfig)...)
		s.Must(err)
		s.T.Cleanup(p.Kill)
		own := 0.0
		for proc := s.proc(p); !p.Exited(); s.pause(2 * time.Millisecond) {
			if status, err := proc.NewStatus(); err == nil {
				own = max(own, float64(status.VmHWM)/(1<<20))
			}
		}
		s.T.Logf("  %s: %.0f MiB, %.1f s, exit code %d", args[0], own, time.Since(began).Seconds(), p.Stop())
		peak = max(peak, own)
	}
	return peak
}
