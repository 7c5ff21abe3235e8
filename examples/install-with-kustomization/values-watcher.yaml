# Installs the watcher from a copy of the directory deploy at infrastructure/values-watcher in your cluster's repository.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: values-watcher
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./infrastructure/values-watcher/base
  prune: true
  images:
    - {name: values-watcher, newName: REGISTRY/values-watcher, newTag: v1}
  patches:
    - target: {kind: Deployment, name: values-watcher}
      patch: |
        - op: add
          path: /spec/template/spec/containers/0/args/-
          value: --events-addr=http://notification-controller.flux-system.svc.cluster.local./
