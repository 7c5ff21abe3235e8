# Generated from deploy/components/gates/policy.yaml by `make generate`.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: values-watcher
  labels:
    app.kubernetes.io/name: values-watcher
spec:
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
    - name: flux-knows-gates
      expression: params.spec.?dependsOn.orValue([]).exists(d, has(d.readyExpr))
    - name: anchor-is-ready
      expression: params.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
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
    - name: anchorOutlivesAnUninstall
      expression: "'valueswatcher.dev/gates' in dyn(params).metadata.?finalizers.orValue([])"
    - name: before
      expression: dyn(object).spec.?dependsOn.orValue([])
    - name: gateWouldBeTheOnlyEdit
      expression: >-
        request.operation == 'UPDATE' && dyn(object).spec == dyn(oldObject).spec &&
        !variables.before.exists(d, d.name == 'values-watcher-gate')
    - name: staged
      expression: >-
        'valueswatcher.dev/generation' in variables.annotations ||
        variables.watched && variables.hasSetting && variables.anchorOutlivesAnUninstall &&
        (!variables.gateWouldBeTheOnlyEdit || 'valueswatcher.dev/held' in variables.annotations)
    - name: after
      expression: >-
        variables.before.filter(d, d.name != 'values-watcher-gate') + (!variables.staged ? [] : [dyn({
        'name': 'values-watcher-gate', 'namespace': string(dyn(params).metadata['namespace']), 'readyExpr': string(variables.gateExpr)})])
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
