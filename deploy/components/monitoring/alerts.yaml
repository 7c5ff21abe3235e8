# The watcher's alerts, as a plain Prometheus rule file. `make generate` makes the
# PrometheusRule and the chart's copy from it. docs/alerts.md has a runbook for each.
#
# The rules name no job, so any scrape configuration will do. They keep `cluster`, for a
# Prometheus that sees several, and `exported_namespace`, which is where a release's
# namespace lands when the scrape does not honour labels.
groups:
  - name: values-watcher
    rules:
      - alert: ValuesWatcherReleaseTriggerRateHigh
        expr: |
          sum by (cluster, namespace, exported_namespace, name) (
            increase(values_watcher_release_triggers_total[15m])
          ) > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A HelmRelease's values keep changing.
          description: '{{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} was triggered about {{ printf "%.0f" $value }} times in 15 minutes.'
          runbook: docs/alerts.md#valueswatcherreleasetriggerratehigh

      - alert: ValuesWatcherTriggerRateHigh
        # One edit of a source that hundreds of releases share leaves the window before `for` ends.
        expr: |
          sum by (cluster) (rate(values_watcher_triggers_total[5m])) * 60 > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The watcher keeps helm-controller busy.
          description: 'About {{ printf "%.0f" $value }} triggers a minute, over all releases.'
          runbook: docs/alerts.md#valueswatchertriggerratehigh

      - alert: ValuesWatcherTriggersFailing
        # A 409 is a race with another writer, which the next try wins.
        expr: |
          sum by (cluster, code) (rate(values_watcher_trigger_errors_total{code!="409"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The watcher cannot patch HelmReleases.
          description: 'Patches keep failing ({{ $labels.code }}), so changed values are not delivered.'
          runbook: docs/alerts.md#valueswatchertriggersfailing

      - alert: ValuesWatcherReleaseBlocked
        expr: |
          max by (cluster, namespace, exported_namespace, name) (values_watcher_release_state{state="blocked"}) == 1
            unless on (cluster, namespace, exported_namespace, name) values_watcher_rollout_halted
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A HelmRelease's values are missing, invalid or unreadable.
          description: 'For the source and key, run: values-watcher explain {{ $labels.name }} -n {{ or $labels.exported_namespace $labels.namespace }}'
          runbook: docs/alerts.md#valueswatcherreleaseblocked

      - alert: ValuesWatcherReleaseUnconfirmed
        expr: |
          max by (cluster, namespace, exported_namespace, name) (values_watcher_release_state{state="unconfirmed"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Flux has not confirmed a HelmRelease's new values.
          description: 'For the cause, run: values-watcher explain {{ $labels.name }} -n {{ or $labels.exported_namespace $labels.namespace }}'
          runbook: docs/alerts.md#valueswatcherreleaseunconfirmed

      - alert: ValuesWatcherReleaseStalled
        expr: |
          max by (cluster, namespace, exported_namespace, name) (values_watcher_release_state{state="stalled"}) == 1
            unless on (cluster, namespace, exported_namespace, name) values_watcher_rollout_halted
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A HelmRelease is Stalled with its current values.
          description: 'For the last failure, run: values-watcher explain {{ $labels.name }} -n {{ or $labels.exported_namespace $labels.namespace }}'
          runbook: docs/alerts.md#valueswatcherreleasestalled

      - alert: ValuesWatcherReleaseFailing
        expr: |
          max by (cluster, namespace, exported_namespace, name) (values_watcher_release_state{state="failing"}) == 1
            unless on (cluster, namespace, exported_namespace, name) values_watcher_rollout_halted
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A HelmRelease keeps failing, and Flux keeps trying.
          description: 'For the last failure, run: values-watcher explain {{ $labels.name }} -n {{ or $labels.exported_namespace $labels.namespace }}'
          runbook: docs/alerts.md#valueswatcherreleasefailing

      - alert: ValuesWatcherHoldLasting
        # A throttle and a halt have alerts of their own. A window and a freeze are planned. The last wave of a rollout
        # rightly waits for hours, and for longer while a member ahead of it waits for a window or a freeze.
        expr: |
          max by (cluster, hold) (values_watcher_longest_hold_seconds{hold!~"throttled|halted|rollout|window|freeze"}) > 1800
            or (
              max by (cluster, hold) (values_watcher_longest_hold_seconds{hold="rollout"}) > 6 * 3600
                unless on (cluster) max_over_time(values_watcher_held_releases{hold=~"window|freeze"}[6h]) > 0
            )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The watcher has long kept changed values from a HelmRelease.
          description: 'The hold {{ $labels.hold }} has lasted over half an hour. For the releases, run: values-watcher status -A'
          runbook: docs/alerts.md#valueswatcherholdlasting

      - alert: ValuesWatcherRolloutHalted
        # While this holds, the alerts on the failed release's own state do not, so a halt is one page.
        expr: |
          max by (cluster, group, namespace, exported_namespace, name) (values_watcher_rollout_halted) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A change has failed on one HelmRelease, and is kept from the rest of its group.
          description: 'The rollout {{ $labels.group }} has halted. Run: values-watcher explain {{ $labels.name }} -n {{ or $labels.exported_namespace $labels.namespace }}'
          runbook: docs/alerts.md#valueswatcherrollouthalted

      - alert: ValuesWatcherWatchDown
        expr: |
          min by (cluster, namespace, exported_namespace, kind) (values_watcher_watch_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The watcher has lost a watch.
          description: 'Changes to objects of the kind {{ $labels.kind }} go unseen.'
          runbook: docs/alerts.md#valueswatcherwatchdown

      - alert: ValuesWatcherNoLeader
        # Only the leader has watches.
        expr: |
          count by (cluster) (values_watcher_build_info) unless count by (cluster) (values_watcher_watch_up)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The watcher runs, but no replica is at work.
          description: 'No replica has opened a watch, so changed values are not delivered, and staged changes wait. For those, run: values-watcher status -A --check, and then explain'
          runbook: docs/alerts.md#valueswatchernoleader

      - alert: ValuesWatcherAbsent
        expr: |
          absent(values_watcher_build_info)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The watcher is down, or is not scraped.
          description: 'Prometheus has no metrics from the watcher, so its other alerts cannot fire. While it is down, staged changes wait. For those, run: values-watcher status -A --check, and then explain'
          runbook: docs/alerts.md#valueswatcherabsent
