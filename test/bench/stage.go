package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// shippedMemoryLimit is GOMEMLIMIT in the manifests.
const shippedMemoryLimit = "GOMEMLIMIT=230MiB"

// stage is a fresh cluster for one workload.
type stage struct {
	*harness.World
	audit *audit
	edits int
	// binaries holds each build of values-watcher by its column.
	binaries map[string]string
}

// newStage starts a cluster. Without a helm-controller's binary it has the CRD and no controller, never the stand-in.
func (b *bench) newStage(t harness.T, helmController string) *stage {
	dir, err := os.MkdirTemp("", "values-watcher-audit-")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	policy, log := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	w := harness.NewEnv(t, harness.Options{
		NoPolicy:       true,
		NoFlux:         helmController == "",
		Flux:           flux.Options{Binary: helmController, Flags: []string{"--concurrent=32"}}, // until install is done
		APIServerFlags: []string{"--audit-policy-file=" + policy, "--audit-log-path=" + log, "--audit-log-maxsize=100000"},
	}).NamedWorld(t, "apps")
	w.Patience, w.Environment = 30*time.Minute, []string{shippedMemoryLimit}
	if helmController == "" {
		w.Must(flux.InstallCRD(t.Context(), w.Cluster, "v2"))
	}
	file, err := os.Open(log)
	w.Must(err)
	t.Cleanup(func() { _ = file.Close() })
	s := &stage{World: w, audit: &audit{w: w, file: file}, binaries: map[string]string{ours: cmp.Or(b.program, w.Binary), baseline: b.baseline}}
	s.audit.mark()
	return s
}

func app(i int) string { return fmt.Sprint("app", i) }

func kilobyte(n int) string { return ordinaryValues(1000, n) }

// ordinaryValues returns values of about a size, which differ with n.
func ordinaryValues(size, n int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "build: %d\nservices:\n", n)
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "  service%d:\n    replicas: 2\n    image: team/service%[1]d:1.4.%d\n    ports: [8080, 9090]\n", i, n)
	}
	return b.String()
}

// createReleases creates releases that have a 1 KB ConfigMap each, of the same name.
func (s *stage) createReleases(n int) {
	s.Each(n, func(i int) {
		s.Values(app(i), kilobyte(i))
		s.Release(app(i), harness.From("ConfigMap/"+app(i)))
	})
}

// edit marks the audit log, and gives a key of a ConfigMap values that it has not had.
func (s *stage) edit(configMap, key string, values func(int) string) {
	s.edits++
	s.audit.mark()
	s.PatchSource("ConfigMap/"+configMap, fmt.Sprintf("data: {%s: %q}", key, values(1_000_000+s.edits)))
}

// sinceEdit returns the milliseconds from the edit being stored to the nth request that fits being answered.
func (s *stage) sinceEdit(n int, fits func(request) bool) float64 {
	edited := s.audit.await(1, func(r request) bool { return r.fromBench() && wrote("configmaps", "")(r) })
	return milliseconds(edited, s.audit.await(n, fits))
}

// startWatcher starts a build of the watcher as deployed, and waits until it is ready.
func (s *stage) startWatcher(build string, flags ...string) *harness.Watcher {
	s.Binary = s.binaries[build]
	return s.Launch(s.Shipped(), flags...).AwaitReady()
}
