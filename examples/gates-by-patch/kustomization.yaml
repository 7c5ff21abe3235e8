apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - releases.yaml
# Gives each member of a group its gate, on a cluster that serves no MutatingAdmissionPolicy. It needs Flux 2.7, and a
# watcher in flux-system that keeps the anchor. Select more releases if they have a window or a freeze.
# These are replacements, since a patch would either overwrite a release's own dependsOn or fail where it has none.
replacements:
  - sourceValue: flux-system
    targets:
      - select: {kind: HelmRelease, annotationSelector: valueswatcher.dev/rollout}
        fieldPaths: ["spec.dependsOn.[name=values-watcher-gate].namespace"]
        options: {create: true}
  - sourceValue: >-
      has(dep.metadata.deletionTimestamp) || !has(self.metadata.annotations) ||
      !('valueswatcher.dev/held' in self.metadata.annotations) &&
      (!('valueswatcher.dev/generation' in self.metadata.annotations) ||
      self.metadata.annotations['valueswatcher.dev/generation'] == string(self.metadata.generation))
    targets:
      - select: {kind: HelmRelease, annotationSelector: valueswatcher.dev/rollout}
        fieldPaths: ["spec.dependsOn.[name=values-watcher-gate].readyExpr"]
        options: {create: true}
