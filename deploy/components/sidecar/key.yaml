# Generated from deploy/base/key.yaml by `make generate`.
apiVersion: v1
kind: Secret
metadata:
  name: values-watcher-key
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: Merge
type: Opaque
