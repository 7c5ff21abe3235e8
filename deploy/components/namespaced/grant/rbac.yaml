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
