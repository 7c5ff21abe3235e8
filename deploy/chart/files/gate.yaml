# Generated from deploy/base/gate.yaml by `make generate`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: values-watcher-gate
  labels:
    app.kubernetes.io/name: values-watcher
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: ServiceAccount
  matchConstraints:
    resourceRules:
      - {apiGroups: [helm.toolkit.fluxcd.io], apiVersions: ["*"], operations: [UPDATE], resources: [helmreleases/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [serviceaccounts]}
  matchConditions:
    - name: is-a-release-or-a-probe
      expression: >-
        request.resource.resource == 'helmreleases' ? request.resource.version != 'v2beta1' :
        request.dryRun && request.name == params.metadata.name && request.namespace == params.metadata.namespace
  variables:
    - name: scopeText
      expression: >-
        params.metadata.?annotations[?'valueswatcher.dev/scope']
        .or(params.metadata.?annotations[?'valueswatcher.dev/initial-scope']).orValue('')
    - name: scope
      expression: string(variables.scopeText).split(';').map(entry, entry.trim())
    - name: labels
      expression: dyn(oldObject).metadata.?labels.orValue({})
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: namespaceLabels
      expression: "'namespace-settings' in variables.scope ? dyn(namespaceObject).metadata.?labels.orValue({}) : {}"
    - name: namespaceAnnotations
      expression: "'namespace-settings' in variables.scope ? dyn(namespaceObject).metadata.?annotations.orValue({}) : {}"
    - name: inShard
      expression: >-
        variables.scope.filter(entry, entry.startsWith('label ')).map(entry, entry.replace('(', '').replace(')', '').split(' ')).all(r,
        !(r[1] in variables.labels) ? r[2] in ['!', 'notin'] :
        r[2] == 'in' ? variables.labels[r[1]] in r[3].split(',') :
        r[2] == 'notin' ? !(variables.labels[r[1]] in r[3].split(',')) :
        r[2] == 'gt' ? int(variables.labels[r[1]]) > int(r[3]) :
        r[2] == 'lt' ? int(variables.labels[r[1]]) < int(r[3]) : r[2] == 'exists')
    - name: watched
      expression: >-
        ('namespace *' in variables.scope || 'namespace ' + request.namespace in variables.scope) && variables.inShard &&
        variables.labels[?'valueswatcher.dev/watch'].or(variables.namespaceLabels[?'valueswatcher.dev/watch'])
        .orValue('all-releases' in variables.scope ? 'true' : '').lowerAscii() in ['enabled', 'true']

    - name: held
      expression: "'valueswatcher.dev/held' in variables.annotations"
    - name: heldFor
      expression: variables.annotations[?'valueswatcher.dev/held'].orValue('')
    - name: staged
      expression: >-
        ['valueswatcher.dev/rollout', 'valueswatcher.dev/window', 'valueswatcher.dev/freeze'].exists(key, key in variables.annotations) ||
        ['valueswatcher.dev/rollout', 'valueswatcher.dev/freeze'].exists(key, key in variables.labels) ||
        ['valueswatcher.dev/window', 'valueswatcher.dev/freeze'].exists(key, key in variables.namespaceAnnotations) ||
        'valueswatcher.dev/freeze' in variables.namespaceLabels || variables.heldFor == 'bad-setting'
    - name: spec
      expression: dyn(oldObject).spec
    - name: before
      expression: dyn(oldObject).?status.orValue({})
    - name: after
      expression: dyn(object).?status.orValue({})
    - name: failed
      expression: >-
        variables.before.?conditions.orValue([]).exists(c, c.status == 'False' &&
        (c.type == 'Released' || c.type == 'TestSuccess' && !variables.spec.?test.?ignoreFailures.orValue(false)))
    - name: newSpec
      expression: variables.before.?lastAttemptedGeneration.orValue(0) != oldObject.metadata.generation
    - name: newSpecFromAChart
      expression: variables.newSpec && 'helm.toolkit.fluxcd.io/name' in variables.labels
    - name: needsPass
      expression: >-
        request.resource.resource == 'helmreleases' && variables.staged && variables.watched &&
        !variables.failed && !variables.newSpecFromAChart

    - name: reconciling
      expression: "[variables.before, variables.after].map(s, s.?conditions.orValue([]).filter(c, c.type == 'Reconciling'))"
    - name: steps
      expression: "variables.reconciling.map(found, size(found) == 0 ? '' : found[0].message)"
    - name: revisions
      expression: "[variables.before, variables.after].map(s, s.?history[?0].?version.orValue(0))"
    - name: generations
      expression: "[variables.before, variables.after].map(s, s.?lastAttemptedGeneration.orValue(0))"
    - name: digests
      expression: "[variables.before, variables.after].map(s, s.?lastAttemptedConfigDigest.orValue(''))"
    - name: charts
      expression: >-
        [variables.before, variables.after].map(s, s.?lastAttemptedRevisionDigest.orValue('') == '' ?
        s.?lastAttemptedRevision.orValue('') : s.lastAttemptedRevisionDigest.substring(s.lastAttemptedRevisionDigest.lastIndexOf('@') + 1))
    - name: onlyNewAlgorithm
      expression: variables.steps[0] == '' && variables.digests[0].split(':')[0] != variables.digests[1].split(':')[0]
    - name: sameAttempt
      expression: >-
        variables.generations[0] == variables.generations[1] && variables.charts[0] == variables.charts[1] &&
        (variables.digests[0] == variables.digests[1] || variables.onlyNewAlgorithm)

    - name: pass
      expression: string(variables.annotations[?'valueswatcher.dev/pass'].orValue('')).split(' ')
    - name: passStands
      expression: >-
        !variables.held && size(variables.pass) == 4 &&
        variables.pass[0] in ['*', string(oldObject.metadata.generation)] &&
        variables.pass[1] in [string(variables.revisions[0]), string(variables.revisions[0] + 1)]
    - name: passNamesAttempt
      expression: >-
        variables.passStands && variables.pass[0] in ['*', string(variables.generations[1])] &&
        (variables.pass[2] == '*' || variables.charts[1] in [variables.pass[2], 'v' + variables.pass[2]]) &&
        variables.pass[3].split(',').exists(digest, digest == '*' || digest != '' && variables.digests[1].startsWith(digest))

    - name: closed
      expression: variables.revisions[0] > 0 && (variables.held || variables.newSpec && !variables.passStands)
    - name: mayBegin
      expression: "!variables.closed || variables.heldFor == 'chart' && !variables.newSpec"
    - name: helmHasAttempt
      expression: >-
        variables.revisions[0] > 0 && variables.before.history[0].configDigest == variables.digests[0] &&
        variables.before.history[0].chartVersion == variables.before.?lastAttemptedRevision.orValue('') &&
        variables.before.?observedGeneration.orValue(0) >= variables.generations[0]
    - name: forced
      expression: >-
        !(variables.annotations[?'reconcile.fluxcd.io/forceAt'].orValue('') in
        ['', string(variables.before.?lastHandledForceAt.orValue('')), string(variables.before.?lastHandledReconcileAt.orValue(''))])
    - name: onlyAnswersRequest
      expression: >-
        variables.before.?lastHandledReconcileAt.orValue('') != variables.after.?lastHandledReconcileAt.orValue('') &&
        variables.after.all(key, key == 'lastHandledReconcileAt' || key in variables.before && variables.before[key] == variables.after[key])
  validations:
    - message: "values-watcher holds this change: it has no pass. See: values-watcher explain"
      reason: Forbidden
      expression: >-
        !variables.needsPass || variables.sameAttempt || variables.passNamesAttempt ||
        variables.steps[0].startsWith("Running 'install'") || variables.revisions[1] > 0 && variables.revisions[1] != variables.revisions[0]
    - message: "values-watcher holds a change, so no reconcile begins. See: values-watcher explain"
      reason: Forbidden
      expression: >-
        !variables.needsPass || variables.mayBegin ||
        variables.steps[1] != 'Fulfilling prerequisites' || variables.reconciling[0] == variables.reconciling[1]
    - message: "values-watcher holds this change, so no upgrade begins. See: values-watcher explain"
      reason: Forbidden
      expression: >-
        !variables.needsPass || !variables.steps[1].startsWith("Running 'upgrade'") || variables.steps[0] == variables.steps[1] ||
        !variables.closed && (variables.passStands || variables.forced || !variables.helmHasAttempt)
    - message: "values-watcher holds a change, so this request waits. See: values-watcher explain"
      reason: Forbidden
      expression: >-
        !variables.needsPass || !variables.closed || !variables.onlyAnswersRequest ||
        variables.spec.?suspend.orValue(false) || has(oldObject.metadata.deletionTimestamp)
    - message: the gate is in force
      reason: Forbidden
      expression: >-
        request.resource.resource == 'helmreleases' ||
        object.metadata.?annotations[?'valueswatcher.dev/probe'] != optional.of(variables.scopeText)
