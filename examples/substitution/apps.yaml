# kustomize-controller fills in ${LOG_LEVEL} as it applies the folder.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: apps
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps
  prune: true
  postBuild:
    substituteFrom:
      - {kind: ConfigMap, name: cluster-settings}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-settings
  namespace: flux-system
  labels:
    # This is Flux's label, from 2.7 on. Without it, an edit waits for the Kustomization's interval.
    reconcile.fluxcd.io/watch: Enabled
data:
  LOG_LEVEL: info
