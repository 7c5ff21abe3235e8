# Leaves out the two objects of base/crd.yaml, for a tenant who may install nothing cluster-wide. An administrator applies that file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: CustomResourceDefinition
      name: rolloutgroups.valueswatcher.dev
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
  - target:
      kind: ClusterRole
      name: values-watcher-view
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
