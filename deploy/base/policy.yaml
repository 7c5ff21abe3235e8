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
        operations: [CREATE, UPDATE]
      # The gate's account.
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [serviceaccounts]
        operations: [CREATE, UPDATE]
  matchConditions:
    # In any namespace, since Kustomize's namespace field cannot reach into an expression.
    - name: is-the-watcher
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:values-watcher$')
  variables:
    - name: allowed
      expression: >-
        request.resource.resource == 'serviceaccounts' ? ['valueswatcher.dev/scope', 'valueswatcher.dev/probe'] :
        request.resource.resource == 'kustomizations' ? ['reconcile.fluxcd.io/requestedAt'] : [
        'reconcile.fluxcd.io/requestedAt', 'reconcile.fluxcd.io/forceAt', 'reconcile.fluxcd.io/resetAt',
        'valueswatcher.dev/state', 'valueswatcher.dev/held', 'valueswatcher.dev/pass']
    # It removes an approval that it has acted on, and may not give one. An earlier version wrote the other.
    - name: removable
      expression: "request.resource.resource == 'helmreleases' ? ['valueswatcher.dev/approved', 'valueswatcher.dev/generation'] : []"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
    # The mutating policy of an earlier version, if it is still there, drops its gate from dependsOn within the watcher's own patch.
    - name: onlyLosesOldGate
      expression: >-
        request.resource.resource == 'helmreleases' &&
        object.spec.all(key, key in oldObject.spec) &&
        oldObject.spec.all(key, key == 'dependsOn' || key in object.spec && oldObject.spec[key] == object.spec[key]) &&
        object.spec.?dependsOn.orValue([]) == oldObject.spec.?dependsOn.orValue([]).filter(d, d.name != 'values-watcher-gate')
  validations:
    - expression: oldObject != null
      message: values-watcher may create nothing
      reason: Forbidden
    - expression: oldObject == null || object.?spec == oldObject.?spec || variables.onlyLosesOldGate
      message: values-watcher may not change the spec
      reason: Forbidden
    - expression: >-
        oldObject == null || object.?secrets == oldObject.?secrets && object.?imagePullSecrets == oldObject.?imagePullSecrets &&
        object.?automountServiceAccountToken == oldObject.?automountServiceAccountToken
      message: values-watcher may not change an account's secrets or token
      reason: Forbidden
    - expression: oldObject == null || object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      message: values-watcher may not change labels
      reason: Forbidden
    - expression: oldObject == null || object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
      message: values-watcher may not change finalizers
      reason: Forbidden
    - expression: oldObject == null || object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
      message: values-watcher may not change owners
      reason: Forbidden
    - expression: >-
        oldObject == null ||
        variables.after.all(key, key in variables.allowed || key in variables.before && variables.before[key] == variables.after[key]) &&
        variables.before.all(key, key in variables.allowed || key in variables.after || key in variables.removable)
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
