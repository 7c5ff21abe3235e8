apiVersion: v1
kind: ServiceAccount
metadata:
  name: values-watcher
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: values-watcher
rules:
  # For the settings on a Namespace. Without it, a watcher of all namespaces triggers nothing.
  # The namespaced component removes this rule by its place.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch, patch]
  - apiGroups: [valueswatcher.dev]
    resources: [rolloutgroups]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To see whether a canary stays healthy during its soak. Without these, a soak is time only.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # For the verdict of Flagger or Argo Rollouts, where one of them has the workload. Optional.
  - apiGroups: [flagger.app]
    resources: [canaries]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  # To hold a commit's change until the Secrets that it asks for are made. Optional.
  - apiGroups: [external-secrets.io]
    resources: [externalsecrets]
    verbs: [list, watch]
  - apiGroups: [bitnami.com]
    resources: [sealedsecrets]
    verbs: [list, watch]
  # To deliver a commit whole, and to tell which chart is new. The watcher also works without these.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts, externalartifacts]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: values-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: values-watcher
subjects:
  - kind: ServiceAccount
    name: values-watcher
    namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: values-watcher-leader-election
  namespace: flux-system
rules:
  # No resourceNames: the lease's name depends on the selector and namespaces watched.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # Never add create: whoever may create a Secret can get the token of any account in its namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [values-watcher-key]
    verbs: [get, patch]
  # The record of a group that Namespaces share is kept here.
  - apiGroups: [valueswatcher.dev]
    resources: [rolloutgroups]
    verbs: [get, list, watch, create, update, delete]
  # Flux's own namespace holds most Kustomizations, so a namespaced install needs these here too.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts, externalartifacts]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: values-watcher-leader-election
  namespace: flux-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: values-watcher-leader-election
subjects:
  - kind: ServiceAccount
    name: values-watcher
    namespace: flux-system
