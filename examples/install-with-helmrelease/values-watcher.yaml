# Installs the chart from a copy of the directory deploy at infrastructure/values-watcher in your cluster's repository.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: values-watcher
  namespace: flux-system
spec:
  interval: 1h
  chart:
    spec:
      chart: ./infrastructure/values-watcher/chart
      sourceRef: {kind: GitRepository, name: flux-system}
  values:
    image: {repository: REGISTRY/values-watcher, tag: v1}
    eventsAddr: http://notification-controller.flux-system.svc.cluster.local./
