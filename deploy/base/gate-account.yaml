# No pod runs as this account. The watcher notes on it what it watches, and the policy of gate.yaml covers just that.
# Without the account, every gate is open.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: values-watcher-gate
  namespace: flux-system
  annotations:
    # What the policy covers until the watcher has first started.
    valueswatcher.dev/initial-scope: namespace *; namespace-settings
automountServiceAccountToken: false
---
# Keep this name. After an upgrade from commit 77368b2, deleting the Role opens that version's gates: see CHANGELOG.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: values-watcher-gate
  namespace: flux-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [values-watcher-gate]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: values-watcher-gate
  namespace: flux-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: values-watcher-gate
subjects:
  - kind: ServiceAccount
    name: values-watcher
    namespace: flux-system
