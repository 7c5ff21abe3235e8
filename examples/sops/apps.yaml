# kustomize-controller decrypts the Secret as it applies it. The watcher needs no key.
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
  decryption:
    provider: sops
    secretRef: {name: sops-age}
