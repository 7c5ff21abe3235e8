# With --events-addr, an Alert on HelmReleases carries the watcher's events beside helm-controller's.
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata:
  name: on-call
  namespace: apps
spec:
  type: generic # or slack, pagerduty and the rest
  secretRef: {name: on-call} # its key address holds the receiver's URL
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata:
  name: releases
  namespace: apps
spec:
  providerRef: {name: on-call}
  # With error, only what keeps values from a release. PagerDuty needs info, to resolve an incident.
  eventSeverity: info
  eventSources:
    - {kind: HelmRelease, name: "*"}
