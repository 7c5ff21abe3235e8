# This Role also owns the anchor. Once it is deleted, as in any uninstall, every gate opens.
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
  # RBAC cannot limit create to one name. The admission policy does.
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: values-watcher-gate
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: values-watcher-gate
subjects:
  - kind: ServiceAccount
    name: values-watcher
    namespace: flux-system
