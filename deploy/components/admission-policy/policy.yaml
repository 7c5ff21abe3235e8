# RBAC cannot limit patch to annotations. With the whole of it, whoever holds the
# watcher's token can have helm-controller install anything as any service account.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: values-watcher
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [helm.toolkit.fluxcd.io, kustomize.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [helmreleases, kustomizations]
        operations: [UPDATE]
  matchConditions:
    # In any namespace, since Kustomize's namespace field cannot reach into an expression.
    - name: is-the-watcher
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:values-watcher$')
  variables:
    - name: allowed
      expression: >-
        request.resource.resource == 'kustomizations' ? ['reconcile.fluxcd.io/requestedAt'] : [
        'reconcile.fluxcd.io/requestedAt', 'reconcile.fluxcd.io/forceAt', 'reconcile.fluxcd.io/resetAt',
        'valueswatcher.dev/state', 'valueswatcher.dev/held']
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: object.?spec == oldObject.?spec
      message: values-watcher may not change the spec
      reason: Forbidden
    - expression: object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      message: values-watcher may not change labels
      reason: Forbidden
    - expression: object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
      message: values-watcher may not change finalizers
      reason: Forbidden
    - expression: object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
      message: values-watcher may not change owners
      reason: Forbidden
    - expression: >-
        variables.after.all(key, key in variables.allowed || key in variables.before && variables.before[key] == variables.after[key]) &&
        variables.before.all(key, key in variables.allowed || key in variables.after)
      messageExpression: "'values-watcher may change no annotation but ' + variables.allowed.join(', ')"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: values-watcher
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  policyName: values-watcher
  validationActions: [Deny]
