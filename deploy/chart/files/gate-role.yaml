# Generated from deploy/components/gate-anchor/rbac.yaml by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: values-watcher-gate
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [values-watcher-gate]
    verbs: [get]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [create]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    resourceNames: [values-watcher-gate]
    verbs: [list, watch, patch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases/status]
    resourceNames: [values-watcher-gate]
    verbs: [patch]
