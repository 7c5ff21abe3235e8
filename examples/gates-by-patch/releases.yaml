apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: apps
  labels:
    valueswatcher.dev/watch: enabled
  annotations:
    valueswatcher.dev/rollout: shop
spec:
  interval: 1h
  chart:
    spec:
      chart: web
      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: api
  namespace: apps
  labels:
    valueswatcher.dev/watch: enabled
  annotations:
    valueswatcher.dev/rollout: shop
spec:
  interval: 1h
  dependsOn:
    - name: db
  chart:
    spec:
      chart: api
      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: db
  namespace: apps
spec:
  interval: 1h
  chart:
    spec:
      chart: db
      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
