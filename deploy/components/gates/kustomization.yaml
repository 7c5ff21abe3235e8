# Gives each staged release its gate. Needs MutatingAdmissionPolicy, which Kubernetes serves from 1.36.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../gate-anchor
resources:
  - policy.yaml
configurations:
  - namespace.yaml
