# Lets a kustomization's namespace field reach the place where the gate's binding looks for its account.
namespace:
  - kind: ValidatingAdmissionPolicyBinding
    path: spec/paramRef/namespace
