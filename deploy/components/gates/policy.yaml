# A gate is an entry of dependsOn that keeps Flux from applying a change until the watcher lets it pass.
# This policy appends it to each staged release, and removes it from every other.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: values-watcher
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  # A fault in this policy must not keep anybody from writing a release.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind:
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
  matchConstraints:
    resourceRules:
      - apiGroups: [helm.toolkit.fluxcd.io]
        apiVersions: [v2]
        resources: [helmreleases]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-not-the-anchor
      expression: request.name != 'values-watcher-gate'
    # Before Flux 2.7, the API server drops the anchor's own readyExpr.
    - name: flux-knows-gates
      expression: params.spec.?dependsOn.orValue([]).exists(d, has(d.readyExpr))
    - name: anchor-is-ready
      expression: params.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
    # A new generation has Flux run a failed upgrade again. So such a release's gate comes or goes only with a request or a new spec.
    - name: retries-no-failed-release
      expression: >-
        request.operation != 'UPDATE' || dyn(object).spec != dyn(oldObject).spec ||
        dyn(object).metadata.?annotations[?'reconcile.fluxcd.io/requestedAt'].orValue('') !=
        dyn(oldObject).metadata.?annotations[?'reconcile.fluxcd.io/requestedAt'].orValue('') ||
        !dyn(oldObject).?status.?conditions.orValue([]).exists(c,
        c.type == 'Stalled' && c.status == 'True' || c.type == 'Released' && c.status == 'False')
  variables:
    - name: gateExpr
      expression: >-
        "has(dep.metadata.deletionTimestamp) || !has(self.metadata.annotations) ||
        !('valueswatcher.dev/held' in self.metadata.annotations) &&
        (!('valueswatcher.dev/generation' in self.metadata.annotations) ||
        self.metadata.annotations['valueswatcher.dev/generation'] == string(self.metadata.generation))"
    - name: labels
      expression: dyn(object).metadata.?labels.orValue({})
    - name: annotations
      expression: dyn(object).metadata.?annotations.orValue({})
    - name: namespaceLabels
      expression: dyn(namespaceObject).metadata.?labels.orValue({})
    - name: namespaceAnnotations
      expression: dyn(namespaceObject).metadata.?annotations.orValue({})
    - name: watched
      expression: >-
        variables.labels[?'valueswatcher.dev/watch'].or(variables.namespaceLabels[?'valueswatcher.dev/watch'])
        .orValue('').lowerAscii() in ['enabled', 'true']
    - name: hasSetting
      expression: >-
        'valueswatcher.dev/rollout' in variables.annotations || 'valueswatcher.dev/rollout' in variables.labels ||
        ['valueswatcher.dev/window', 'valueswatcher.dev/freeze'].exists(key,
        key in variables.annotations || key in variables.namespaceAnnotations)
    # The watcher sets this finalizer once it has seen the first gate.
    - name: anchorOutlivesAnUninstall
      expression: "'valueswatcher.dev/gates' in dyn(params).metadata.?finalizers.orValue([])"
    - name: before
      expression: dyn(object).spec.?dependsOn.orValue([])
    - name: gateWouldBeTheOnlyEdit
      expression: >-
        request.operation == 'UPDATE' && dyn(object).spec == dyn(oldObject).spec &&
        !variables.before.exists(d, d.name == 'values-watcher-gate')
    # The watcher keeps this annotation on all that it stages. The rest serves a release that it has yet to see.
    # There, an open gate must not be what makes a new generation: Flux would at once apply whatever is in the sources.
    - name: staged
      expression: >-
        'valueswatcher.dev/generation' in variables.annotations ||
        variables.watched && variables.hasSetting && variables.anchorOutlivesAnUninstall &&
        (!variables.gateWouldBeTheOnlyEdit || 'valueswatcher.dev/held' in variables.annotations)
    - name: after
      expression: >-
        variables.before.filter(d, d.name != 'values-watcher-gate') + (!variables.staged ? [] : [dyn({
        'name': 'values-watcher-gate', 'namespace': string(dyn(params).metadata['namespace']), 'readyExpr': string(variables.gateExpr)})])
    # Adding the gate makes a new generation. If that is the request's only change of the spec, it must not close the gate.
    - name: onlyGainsTheGate
      expression: >-
        variables.gateWouldBeTheOnlyEdit &&
        variables.annotations[?'valueswatcher.dev/generation'].orValue('') == string(dyn(oldObject).metadata.generation)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.after == variables.before ? [] :
          size(variables.after) == 0 ? [JSONPatch{op: 'remove', path: '/spec/dependsOn'}] :
          [JSONPatch{op: 'add', path: '/spec/dependsOn', value: variables.after}] + (!variables.onlyGainsTheGate ? [] :
          [JSONPatch{op: 'add', path: '/metadata/annotations/valueswatcher.dev~1generation',
          value: string(dyn(oldObject).metadata.generation + 1)}])
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: values-watcher
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  policyName: values-watcher
  # A gate that names a missing release would never open, so none is added without the anchor.
  paramRef:
    name: values-watcher-gate
    namespace: flux-system
    parameterNotFoundAction: Allow
