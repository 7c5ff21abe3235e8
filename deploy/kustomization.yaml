# This installs nothing. It keeps a Flux Kustomization that scans a folder above this one from applying all that is below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: []
