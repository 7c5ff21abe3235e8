# Roles in place of the ClusterRole. The watcher sees its own namespace only, until you
# set WATCH_NAMESPACES and add the directory grant/ once for each other namespace in it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A tenant may not install the two policies, so there is no gate. docs/install.md says how an administrator adds both.
  - target:
      kind: ValidatingAdmissionPolicy(Binding)?
      name: values-watcher(-gate)?
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
  # The namespaces are not known here, so such a gate covers nothing until the watcher has first started.
  - target:
      kind: ServiceAccount
      name: values-watcher-gate
    patch: |
      - {op: replace, path: /metadata/annotations/valueswatcher.dev~1initial-scope, value: ""}
  - target:
      kind: ClusterRole
      name: values-watcher
    options:
      allowKindChange: true
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: flux-system}
      - {op: test, path: /rules/0/resources/0, value: namespaces}
      - {op: remove, path: /rules/0}
  - target:
      kind: ClusterRoleBinding
      name: values-watcher
    options:
      allowKindChange: true
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: flux-system}
      - {op: replace, path: /roleRef/kind, value: Role}
  - target:
      kind: Deployment
      name: values-watcher
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --watch-namespaces=$(WATCH_NAMESPACES)
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: WATCH_NAMESPACES
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
