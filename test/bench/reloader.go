package main

import (
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

// startReloader starts Reloader with its defaults, and waits until it has its caches.
func (s *stage) startReloader(binary string) *cluster.Process {
	p, err := cluster.StartProcess(s.Cluster.Dir, []string{"KUBECONFIG=" + s.Cluster.Kubeconfig}, binary)
	s.Must(err)
	s.T.Cleanup(p.Kill)
	s.Must(p.Await(s.T.Context(), func() error {
		return harness.Unless(strings.Contains(p.Log(), "Starting Controller"), "it has not started its controllers")
	}))
	s.awaitIdle(p)
	return p
}

// createDeployments gives Reloader a Deployment for each ConfigMap of createReleases.
func (s *stage) createDeployments(n int) {
	s.Each(n, func(i int) {
		s.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: %[2]s, annotations: {configmap.reloader.stakater.com/reload: %[1]s}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: %[1]s}}]}]}`, app(i), s.Namespace))
	})
}
