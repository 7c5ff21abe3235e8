# Opts in every HelmRelease that this Kustomization applies to the namespace apps.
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
  patches:
    - target: {kind: HelmRelease, namespace: apps, labelSelector: "!valueswatcher.dev/watch"}
      patch: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: any
          labels:
            valueswatcher.dev/watch: enabled
