# Generated from deploy/base/policy.yaml by `make generate`.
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
  matchConditions:
    - name: is-the-watcher
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:values-watcher$')
  variables:
    - name: allowed
      expression: >-
        request.resource.resource == 'kustomizations' ? ['reconcile.fluxcd.io/requestedAt'] : [
        'reconcile.fluxcd.io/requestedAt', 'reconcile.fluxcd.io/forceAt', 'reconcile.fluxcd.io/resetAt',
        'valueswatcher.dev/state', 'valueswatcher.dev/held', 'valueswatcher.dev/generation']
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: isAnchor
      expression: >-
        request.resource.resource == 'helmreleases' && request.name == 'values-watcher-gate' &&
        request.namespace == request.userInfo.username.split(':')[2] &&
        object.spec.?dependsOn.orValue([]).exists(d,
        d.name == request.name && !('namespace' in d) && d.?readyExpr.orValue('false') == 'false')
    - name: gateExpr
      expression: >-
        "has(dep.metadata.deletionTimestamp) || !has(self.metadata.annotations) ||
        !('valueswatcher.dev/held' in self.metadata.annotations) &&
        (!('valueswatcher.dev/generation' in self.metadata.annotations) ||
        self.metadata.annotations['valueswatcher.dev/generation'] == string(self.metadata.generation))"
    - name: dependsOnBefore
      expression: oldObject.spec.?dependsOn.orValue([])
    - name: dependsOnAfter
      expression: object.spec.?dependsOn.orValue([])
    - name: onlyTheGateChanged
      expression: >-
        request.resource.resource == 'helmreleases' &&
        object.spec.all(key, key == 'dependsOn' || key in oldObject.spec && oldObject.spec[key] == object.spec[key]) &&
        oldObject.spec.all(key, key == 'dependsOn' || key in object.spec) &&
        variables.dependsOnAfter.filter(d, d.name != 'values-watcher-gate' || d.?readyExpr.orValue('') != variables.gateExpr) ==
        variables.dependsOnBefore.filter(d, d.name != 'values-watcher-gate')
  validations:
    - expression: oldObject != null || variables.isAnchor
      message: values-watcher may create nothing but the anchor of the gates
      reason: Forbidden
    - expression: oldObject == null || object.?spec == oldObject.?spec || variables.isAnchor || variables.onlyTheGateChanged
      message: values-watcher may not change the spec
      reason: Forbidden
    - expression: oldObject == null || object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      message: values-watcher may not change labels
      reason: Forbidden
    - expression: >-
        oldObject == null || variables.isAnchor ||
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
      message: values-watcher may not change finalizers
      reason: Forbidden
    - expression: >-
        oldObject == null || variables.isAnchor ||
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
      message: values-watcher may not change owners
      reason: Forbidden
    - expression: >-
        oldObject == null ||
        variables.after.all(key, key in variables.allowed || key in variables.before && variables.before[key] == variables.after[key]) &&
        variables.before.all(key, key in variables.allowed || key in variables.after || key == 'valueswatcher.dev/approved')
      messageExpression: "'values-watcher may change no annotation but ' + variables.allowed.join(', ')"
      reason: Forbidden
