apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - releases.yaml
# Opts in every HelmRelease of this folder, except those that have the label already, such as to opt out.
patches:
  - target: {kind: HelmRelease, labelSelector: "!valueswatcher.dev/watch"}
    patch: |
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata:
        name: any
        labels:
          valueswatcher.dev/watch: enabled
