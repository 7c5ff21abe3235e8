# The monitoring component, aimed at the sidecar's port in helm-controller's pod.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../monitoring
patches:
  - target:
      kind: PodMonitor
      name: values-watcher
    patch: |
      - {op: replace, path: /spec/selector/matchLabels, value: {app: helm-controller}}
      - {op: replace, path: /spec/podMetricsEndpoints/0/port, value: watcher-prom}
