# Runs the watcher in helm-controller's pod. Add it to the kustomization that holds Flux's own
# manifests, and do not install the base. The watcher then has all of helm-controller's
# rights, which by default are those of cluster-admin.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - crd.yaml
  - key.yaml
  - networkpolicy.yaml
patches:
  - target:
      kind: Deployment
      name: helm-controller
    path: container.yaml
