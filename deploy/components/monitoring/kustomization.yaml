# Scraping and alerts for the Prometheus Operator, and a dashboard for Grafana's sidecar to find.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
  - prometheusrule.yaml
configMapGenerator:
  - name: values-watcher-dashboard
    namespace: flux-system
    files:
      - values-watcher.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: values-watcher
        grafana_dashboard: "1"
      annotations:
        # Flux's post-build substitution would blank the dashboard's variables.
        kustomize.toolkit.fluxcd.io/substitute: disabled
