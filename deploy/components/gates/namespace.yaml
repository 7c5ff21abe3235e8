# Lets a kustomization's namespace field reach the place where the binding looks for the anchor.
namespace:
  - kind: MutatingAdmissionPolicyBinding
    path: spec/paramRef/namespace
