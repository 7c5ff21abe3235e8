apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: values-watcher
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: values-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: values-watcher
subjects:
  - kind: ServiceAccount
    name: values-watcher
    namespace: flux-system
