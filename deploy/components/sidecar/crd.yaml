# Generated from deploy/base/crd.yaml by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutgroups.valueswatcher.dev
  labels:
    app.kubernetes.io/name: values-watcher
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: valueswatcher.dev
  scope: Namespaced
  names:
    kind: RolloutGroup
    listKind: RolloutGroupList
    plural: rolloutgroups
    singular: rolloutgroup
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Members, type: integer, jsonPath: .status.counts.members}
        - {name: Pending, type: integer, jsonPath: .status.counts.pending}
        - {name: Under-Way, type: integer, jsonPath: .status.counts.underWay}
        - {name: Soaking, type: integer, jsonPath: .status.counts.soaking}
        - {name: Failed, type: integer, jsonPath: .status.counts.failed}
        - {name: Done, type: integer, jsonPath: .status.counts.done}
        - {name: Halted-By, type: string, jsonPath: .status.haltedBy}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The record of one rollout group, which values-watcher creates, writes and removes.
            Do not edit it. A group is set up with annotations on its HelmReleases.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Which group this is the record of.
              type: object
              required: [group]
              properties:
                group:
                  description: The name in the members' annotation valueswatcher.dev/rollout.
                  type: string
                shared:
                  description: Namespaces share the group. Its record is then in the watcher's namespace.
                  type: boolean
            status:
              description: What the watcher has decided.
              type: object
              properties:
                phase:
                  description: >-
                    Idle if no member has a change to get or to prove, and otherwise Progressing.
                    Stuck if a member has a wait that only a person can end, and Halted if that wait is a halt.
                  type: string
                counts:
                  description: The members, and how many of them are in each stage.
                  type: object
                  properties:
                    members: {type: integer, description: All members.}
                    pending: {type: integer, description: Members that have yet to get a change.}
                    underWay: {type: integer, description: Members that are getting a change.}
                    soaking: {type: integer, description: Members that run a change and have yet to prove it.}
                    failed: {type: integer, description: Members that have failed.}
                    done: {type: integer, description: Members with nothing to get or to prove.}
                haltedBy:
                  description: The first few releases whose failure keeps a change from others.
                  type: string
                members:
                  description: The members in the order of their turns. Neighbours that stand alike share an entry.
                  type: array
                  items:
                    type: object
                    properties:
                      releases:
                        description: Each is NAMESPACE/NAME.
                        type: array
                        items: {type: string}
                      wave:
                        description: Their wave.
                        type: integer
                        format: int32
                      stage:
                        description: >-
                          One of pending, under-way, soaking, failed, done and suspended,
                          or unknown if the watcher cannot read a source.
                        type: string
                      gate:
                        description: What the gate holds of their changes, which is whole, sources or none.
                        type: string
                      hold:
                        description: The name of the hold that keeps their change waiting, if any.
                        type: string
                      for:
                        description: What they wait for, in words.
                        type: string
                      "on":
                        description: The release that they wait on, as NAMESPACE/NAME.
                        type: string
                      until:
                        description: The end of a planned wait.
                        type: string
                        format: date-time
                      stuck:
                        description: Only a person can end the wait.
                        type: boolean
                changes:
                  description: >-
                    What each edit or commit has brought, for as long as a member has yet to get it,
                    is trying it, or has failed with it.
                  type: array
                  items:
                    type: object
                    properties:
                      paths:
                        description: >-
                          What has changed. A Secret's name stands in for the paths inside it,
                          and a long list ends with a count of the rest.
                        type: array
                        items: {type: string}
                      commit:
                        description: The short hash of the commit, if a Kustomization has brought the change.
                        type: string
                      haltedBy:
                        description: The release whose failure keeps this change from others, as NAMESPACE/NAME.
                        type: string
                      steps:
                        description: The members in the order of their turns. Neighbours that have come equally far share an entry.
                        type: array
                        items:
                          type: object
                          properties:
                            releases:
                              description: Each is NAMESPACE/NAME.
                              type: array
                              items: {type: string}
                            state:
                              description: One of waiting, upgrading, running, soaking, proved, failed and superseded.
                              type: string
                            message:
                              description: More about that state, in words.
                              type: string
                            since:
                              description: When the soak or the wait began.
                              type: string
                              format: date-time
                            until:
                              description: When the soak ends.
                              type: string
                              format: date-time
                            timeOnly:
                              description: The soak cannot see the pods.
                              type: boolean
                moreChanges:
                  description: How many changes are left out, to bound the size of this object.
                  type: integer
                record:
                  description: The watcher's memory of the group, sealed with its key.
                  type: string
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: values-watcher-view
  labels:
    app.kubernetes.io/name: values-watcher
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
  - apiGroups: [valueswatcher.dev]
    resources: [rolloutgroups]
    verbs: [get, list, watch]
