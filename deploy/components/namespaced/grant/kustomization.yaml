# Lets the watcher in flux-system work in one more namespace. Include it from a
# kustomization that sets `namespace`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: values-watcher
resources:
  - rbac.yaml
