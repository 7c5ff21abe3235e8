# After a recovery, reconcile the Kustomization whose health check failed. This needs the right to patch Kustomizations.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: (Cluster)?Role
      name: values-watcher(-leader-election)?
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [patch]}
  - target:
      kind: Deployment
      name: values-watcher
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --wake-kustomizations}
