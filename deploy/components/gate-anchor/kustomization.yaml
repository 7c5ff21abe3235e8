# Has the watcher keep the suspended HelmRelease values-watcher-gate, which the gates of staged releases name.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target:
      kind: Deployment
      name: values-watcher
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --gate-anchor}
