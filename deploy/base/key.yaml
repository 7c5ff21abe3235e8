# The watcher fills this with a random key at its first start, and seals what it stores with that.
# Give it no data here: an upgrade leaves alone only the fields that its manifest does not have.
apiVersion: v1
kind: Secret
metadata:
  name: values-watcher-key
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
  annotations:
    # Flux would otherwise remove a key that you have restored with kubectl.
    kustomize.toolkit.fluxcd.io/ssa: Merge
type: Opaque
