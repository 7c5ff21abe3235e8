# The gate: Helm runs nothing on a release with a group, a window or a freeze that the watcher has not let pass.
#
# helm-controller writes into the status what it is about to attempt, and ends the reconcile if that write fails.
# This policy refuses the write unless the release has a pass for that attempt. docs/design.md has the design.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: values-watcher-gate
  labels:
    app.kubernetes.io/name: values-watcher
    app.kubernetes.io/component: gate
spec:
  # A fault in this policy must not keep Flux from recording its work.
  failurePolicy: Ignore
  # The watcher notes on this object what it watches. It goes with the watcher's namespace, which opens every gate.
  # It is a ServiceAccount because the API server caches those anyway. For a ConfigMap it would cache all of them.
  paramKind:
    apiVersion: v1
    kind: ServiceAccount
  matchConstraints:
    resourceRules:
      - {apiGroups: [helm.toolkit.fluxcd.io], apiVersions: ["*"], operations: [UPDATE], resources: [helmreleases/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [serviceaccounts]}
  matchConditions:
    # A controller of the API v2beta1 records no attempt before it runs Helm.
    - name: is-a-release-or-a-probe
      expression: >-
        request.resource.resource == 'helmreleases' ? request.resource.version != 'v2beta1' :
        request.dryRun && request.name == params.metadata.name && request.namespace == params.metadata.namespace
  variables:
    # Does the watcher watch the release?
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
    # Such an entry is one requirement of a label selector, as in: label team in (a,b)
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

    # Does it need a pass? The user's own settings decide. Only the watcher can tell that a key is a misspelt one.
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
    # The parent's Helm action waits for this release, and would time out.
    - name: newSpecFromAChart
      expression: variables.newSpec && 'helm.toolkit.fluxcd.io/name' in variables.labels
    # A release that is being deleted is no exception: a reconcile that began before the deletion would still upgrade it.
    - name: needsPass
      expression: >-
        request.resource.resource == 'helmreleases' && variables.staged && variables.watched &&
        !variables.failed && !variables.newSpecFromAChart

    # What does the write say? Each of these lists has the status before it, and after.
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
    # Flux has ended a reconcile with nothing to do, and has another --snapshot-digest-algo than before.
    - name: onlyNewAlgorithm
      expression: variables.steps[0] == '' && variables.digests[0].split(':')[0] != variables.digests[1].split(':')[0]
    - name: sameAttempt
      expression: >-
        variables.generations[0] == variables.generations[1] && variables.charts[0] == variables.charts[1] &&
        (variables.digests[0] == variables.digests[1] || variables.onlyNewAlgorithm)

    # A pass is: GENERATION REVISION CHART DIGEST,DIGEST. It ends when Helm has gone past that revision. A star stands for any.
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

    # Without a history, Flux must get far enough to find out whether the release is installed.
    - name: closed
      expression: variables.revisions[0] > 0 && (variables.held || variables.newSpec && !variables.passStands)
    # For a held chart Flux may say Reconciling, so that whatever waits for the chart goes on waiting.
    - name: mayBegin
      expression: "!variables.closed || variables.heldFor == 'chart' && !variables.newSpec"
    # If Helm lacks what Flux last attempted, as after a helm rollback, an upgrade may be Flux's own work.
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
    # This one is the guarantee. An install needs no pass, and what Helm has already done is always recorded.
    - message: "values-watcher holds this change: it has no pass. See: values-watcher explain"
      reason: Forbidden
      expression: >-
        !variables.needsPass || variables.sameAttempt || variables.passNamesAttempt ||
        variables.steps[0].startsWith("Running 'install'") || variables.revisions[1] > 0 && variables.revisions[1] != variables.revisions[0]
    # The next three keep the status true: Flux is not reconciling, is not upgrading, and has not done what was asked.
    # The first also comes before the uninstall that a new name would cause.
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
    # The watcher asks with a dry run whether this policy is in force, and has its present scope.
    - message: the gate is in force
      reason: Forbidden
      expression: >-
        request.resource.resource == 'helmreleases' ||
        object.metadata.?annotations[?'valueswatcher.dev/probe'] != optional.of(variables.scopeText)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: values-watcher-gate
  labels:
    app.kubernetes.io/name: values-watcher
    app.kubernetes.io/component: gate
spec:
  policyName: values-watcher-gate
  validationActions: [Deny]
  paramRef:
    name: values-watcher-gate
    namespace: flux-system
    parameterNotFoundAction: Allow
