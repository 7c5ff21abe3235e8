apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Nothing here has the label app.kubernetes.io/part-of: flux, because
# `flux uninstall` deletes what has it, and `flux check` inspects it.
labels:
  - pairs:
      app.kubernetes.io/name: values-watcher
resources:
  - crd.yaml
  - rbac.yaml
  - key.yaml
  - gate-account.yaml
  # These two need Kubernetes 1.30.
  - policy.yaml
  - gate.yaml
  - deployment.yaml
configurations:
  - namespace-field.yaml
