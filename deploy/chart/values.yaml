image:
  # No image is published: build one with `make image`, and name it here.
  repository: values-watcher
  tag: ""
  # sha256:...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica works, and the others stand by.
replicas: 1
podDisruptionBudget:
  # Made only for two replicas or more.
  enabled: true
  maxUnavailable: 1

watch:
  # With a list, the chart makes a Role in each of these namespaces, and no ClusterRole.
  namespaces: []
  # Watch every release that does not opt out.
  allReleases: false
  # Watch only the releases that match, for example those of one Flux shard.
  labelSelector: ""

# The default for the trigger annotation: auto (or empty), request (never force) or force.
trigger: ""
# After a recovery, reconcile the Kustomization whose health check failed. Adds the right to patch Kustomizations.
wakeKustomizations: false
# Members of a rollout group that may be under way at once. 0 is the flag's default.
rolloutParallel: 0
# Keep each rollout group within its namespace, even where the Namespaces ask to share it.
noCrossNamespaceRefs: false
# Decide, log and count, but write nothing.
dryRun: false
# The URL of Flux's notification-controller, to have its Alerts carry the watcher's events.
eventsAddr: ""
log:
  level: info
  encoding: json
# Any other flag of `values-watcher run`, such as --debounce=5s.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

crd:
  # Install and upgrade the CRD of RolloutGroup, and the ClusterRole that lets viewers read those. An uninstall leaves both.
  # Unless set to true or false, this is on, except for a tenant or where another install has brought them.
  enabled: null
rbac:
  create: true
admissionPolicy:
  # Limit the right to patch to what the watcher needs. Unless set to true or false, this is on
  # from Kubernetes 1.30, except for a tenant: a watcher that sees its own namespace only.
  enabled: null
gates:
  # Keep Flux from applying a change that a rollout group, a window or a freeze holds. Unless set to true or false, this
  # is on from Kubernetes 1.30, except for a tenant or with your own RBAC. A dry run never has a gate.
  enabled: null
serviceAccount:
  create: true
  # Needed when create is false.
  name: ""
  annotations: {}

monitoring:
  # These two need the Prometheus Operator. Use labels to match its selectors.
  podMonitor:
    enabled: false
    labels: {}
    # Empty means Prometheus's own.
    interval: ""
  prometheusRule:
    enabled: false
    labels: {}
    # By alert's name: `enabled: false`, or another expr, for, labels or annotations.
    alerts: {}
  # A ConfigMap for Grafana's sidecar to find.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

# GOMEMLIMIT is set to nine tenths of the memory limit, unless extraEnv sets it.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    cpu: "1"
    memory: 256Mi

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
podSecurityContext: {}

podLabels: {}
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty means that several replicas prefer different nodes.
affinity: {}

# Replaces the name of every object.
fullnameOverride: ""
