apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: values-watcher
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: values-watcher
  podMetricsEndpoints:
    - port: http-prom
      # Without this, `namespace` is the watcher's and a release's becomes `exported_namespace`.
      honorLabels: true
