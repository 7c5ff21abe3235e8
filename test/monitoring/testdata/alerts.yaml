# For `promtool test rules`. A series has one sample a minute.
rule_files:
  - ../../../deploy/components/monitoring/alerts.yaml
evaluation_interval: 1m
tests:
  - name: a release that is throttled to one trigger a minute
    interval: 1m
    input_series:
      - {series: 'values_watcher_release_triggers_total{namespace="apps", name="web", pod="a"}', values: 0+1x30 30x30}
      - {series: 'values_watcher_release_triggers_total{namespace="other", name="web", pod="a"}', values: 3x60}
    alert_rule_test:
      - {eval_time: 14m, alertname: ValuesWatcherReleaseTriggerRateHigh}
      - eval_time: 20m
        alertname: ValuesWatcherReleaseTriggerRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, namespace: apps, name: web}
            exp_annotations: &flapping
              summary: A HelmRelease's values keep changing.
              description: apps/web was triggered about 15 times in 15 minutes.
              runbook: docs/alerts.md#valueswatcherreleasetriggerratehigh
      - {eval_time: 40m, alertname: ValuesWatcherReleaseTriggerRateHigh}

  - name: a person who edits a release every other minute, across a restart
    interval: 1m
    input_series:
      - {series: 'values_watcher_release_triggers_total{namespace="apps", name="web"}', values: 90+0.5x20 0+0.5x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: ValuesWatcherReleaseTriggerRateHigh}
      - {eval_time: 30m, alertname: ValuesWatcherReleaseTriggerRateHigh}

  - name: a scrape that does not honour labels
    interval: 1m
    input_series:
      - {series: 'values_watcher_release_triggers_total{namespace="flux-system", exported_namespace="apps", name="web"}', values: 0+1x30}
      - {series: 'values_watcher_release_triggers_total{namespace="flux-system", exported_namespace="other", name="web"}', values: 0+0.5x30}
      - {series: 'values_watcher_release_state{namespace="flux-system", exported_namespace="apps", name="web", state="blocked"}', values: 1x30}
      - {series: 'values_watcher_release_state{namespace="flux-system", exported_namespace="apps", name="db", state="unconfirmed"}', values: 1x30}
      - {series: 'values_watcher_release_state{namespace="flux-system", exported_namespace="apps", name="api", state="stalled"}', values: 1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: ValuesWatcherReleaseTriggerRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, namespace: flux-system, exported_namespace: apps, name: web}
            exp_annotations: *flapping
      - eval_time: 20m
        alertname: ValuesWatcherReleaseBlocked
        exp_alerts:
          - exp_labels: {severity: warning, namespace: flux-system, exported_namespace: apps, name: web}
            exp_annotations: &blocked
              summary: A HelmRelease's values are missing, invalid or unreadable.
              description: "For the source and key, run: values-watcher explain web -n apps"
              runbook: docs/alerts.md#valueswatcherreleaseblocked
      - eval_time: 20m
        alertname: ValuesWatcherReleaseUnconfirmed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: flux-system, exported_namespace: apps, name: db}
            exp_annotations: &unconfirmed
              summary: Flux has not confirmed a HelmRelease's new values.
              description: "For the cause, run: values-watcher explain db -n apps"
              runbook: docs/alerts.md#valueswatcherreleaseunconfirmed
      - eval_time: 20m
        alertname: ValuesWatcherReleaseStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: flux-system, exported_namespace: apps, name: api}
            exp_annotations: &stalled
              summary: A HelmRelease is Stalled with its current values.
              description: "For the last failure, run: values-watcher explain api -n apps"
              runbook: docs/alerts.md#valueswatcherreleasestalled

  - name: releases that stay stuck
    interval: 1m
    input_series:
      - {series: 'values_watcher_release_state{namespace="apps", name="web", state="blocked", pod="a"}', values: 1x30}
      - {series: 'values_watcher_release_state{namespace="apps", name="db", state="unconfirmed", pod="a"}', values: 1x30}
      - {series: 'values_watcher_release_state{namespace="apps", name="mail", state="failing", pod="a"}', values: 1x30}
      # Another replica takes over halfway.
      - {series: 'values_watcher_release_state{namespace="apps", name="api", state="stalled", pod="a"}', values: 1x7 stale}
      - {series: 'values_watcher_release_state{namespace="apps", name="api", state="stalled", pod="b"}', values: _x8 1x22}
      - {series: 'values_watcher_release_state{namespace="apps", name="fine", state="current", pod="a"}', values: 1x30}
      - {series: 'values_watcher_release_state{namespace="apps", name="paused", state="suspended", pod="a"}', values: 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: ValuesWatcherReleaseBlocked
        exp_alerts: [{exp_labels: {severity: warning, namespace: apps, name: web}, exp_annotations: *blocked}]
      - eval_time: 15m
        alertname: ValuesWatcherReleaseUnconfirmed
        exp_alerts: [{exp_labels: {severity: warning, namespace: apps, name: db}, exp_annotations: *unconfirmed}]
      - eval_time: 15m
        alertname: ValuesWatcherReleaseStalled
        exp_alerts: [{exp_labels: {severity: warning, namespace: apps, name: api}, exp_annotations: *stalled}]
      - eval_time: 15m
        alertname: ValuesWatcherReleaseFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: apps, name: mail}
            exp_annotations:
              summary: A HelmRelease keeps failing, and Flux keeps trying.
              description: "For the last failure, run: values-watcher explain mail -n apps"
              runbook: docs/alerts.md#valueswatcherreleasefailing

  - name: releases that are put right within a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'values_watcher_release_state{namespace="apps", name="web", state="blocked"}', values: 1x14 stale}
      - {series: 'values_watcher_release_state{namespace="apps", name="db", state="unconfirmed"}', values: 1x14 stale}
      - {series: 'values_watcher_release_state{namespace="apps", name="api", state="stalled"}', values: 1x14 stale}
      - {series: 'values_watcher_release_state{namespace="apps", name="mail", state="failing"}', values: 1x14 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: ValuesWatcherReleaseFailing}
      - {eval_time: 15m, alertname: ValuesWatcherReleaseFailing}
      - {eval_time: 14m, alertname: ValuesWatcherReleaseBlocked}
      - {eval_time: 15m, alertname: ValuesWatcherReleaseBlocked}
      - {eval_time: 14m, alertname: ValuesWatcherReleaseUnconfirmed}
      - {eval_time: 15m, alertname: ValuesWatcherReleaseUnconfirmed}
      - {eval_time: 14m, alertname: ValuesWatcherReleaseStalled}
      - {eval_time: 15m, alertname: ValuesWatcherReleaseStalled}

  - name: steady triggers in one of two clusters
    interval: 1m
    input_series:
      - {series: 'values_watcher_triggers_total{cluster="prod", reason="changed", action="request"}', values: 0+8x30}
      - {series: 'values_watcher_triggers_total{cluster="prod", reason="touched", action="force"}', values: 0+4x30}
      - {series: 'values_watcher_triggers_total{cluster="test", reason="changed", action="request"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: ValuesWatcherTriggerRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, cluster: prod}
            exp_annotations:
              summary: The watcher keeps helm-controller busy.
              description: About 12 triggers a minute, over all releases.
              runbook: docs/alerts.md#valueswatchertriggerratehigh

  - name: one edit of a source that 2,000 releases share
    interval: 1m
    input_series:
      - {series: 'values_watcher_triggers_total{reason="changed", action="request"}', values: 0x9 2000x30}
    alert_rule_test:
      - {eval_time: 13m, alertname: ValuesWatcherTriggerRateHigh}
      - {eval_time: 25m, alertname: ValuesWatcherTriggerRateHigh}

  - name: patches that are forbidden, beside conflicts
    interval: 1m
    input_series:
      - {series: 'values_watcher_trigger_errors_total{code="403"}', values: 0+4x30}
      - {series: 'values_watcher_trigger_errors_total{code="409"}', values: 0+4x30}
      - {series: 'values_watcher_trigger_errors_total{code="500"}', values: 0x30}
    alert_rule_test:
      - eval_time: 12m
        alertname: ValuesWatcherTriggersFailing
        exp_alerts:
          - exp_labels: {severity: warning, code: "403"}
            exp_annotations:
              summary: The watcher cannot patch HelmReleases.
              description: Patches keep failing (403), so changed values are not delivered.
              runbook: docs/alerts.md#valueswatchertriggersfailing

  - name: an API server that is away for three minutes
    interval: 1m
    input_series:
      - {series: 'values_watcher_trigger_errors_total{code="network"}', values: 0x4 10+10x2 30x30}
      - {series: 'values_watcher_watch_up{kind="Secret"}', values: 1x4 0x2 1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ValuesWatcherTriggersFailing}
      - {eval_time: 15m, alertname: ValuesWatcherTriggersFailing}
      - {eval_time: 7m, alertname: ValuesWatcherWatchDown}
      - {eval_time: 10m, alertname: ValuesWatcherWatchDown}

  - name: a watch that stays down in one namespace
    interval: 1m
    input_series:
      - {series: 'values_watcher_watch_up{kind="Secret", namespace="apps"}', values: 1x4 0x30}
      - {series: 'values_watcher_watch_up{kind="Secret", namespace="other"}', values: 1x35}
      - {series: 'values_watcher_watch_up{kind="ConfigMap", namespace="apps"}', values: 1x35}
    alert_rule_test:
      - eval_time: 10m
        alertname: ValuesWatcherWatchDown
        exp_alerts:
          - exp_labels: {severity: warning, kind: Secret, namespace: apps}
            exp_annotations:
              summary: The watcher has lost a watch.
              description: Changes to objects of the kind Secret go unseen.
              runbook: docs/alerts.md#valueswatcherwatchdown

  - name: a leader that goes, and a standby that never takes over
    interval: 1m
    input_series:
      - {series: 'values_watcher_build_info{version="1", pod="a"}', values: 1x19 stale}
      - {series: 'values_watcher_watch_up{kind="Secret", pod="a"}', values: 1x19 stale}
      - {series: 'values_watcher_build_info{version="1", pod="b"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 19m, alertname: ValuesWatcherNoLeader}
      - {eval_time: 29m, alertname: ValuesWatcherNoLeader}
      - eval_time: 30m
        alertname: ValuesWatcherNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The watcher runs, but no replica is at work.
              description: 'No replica has opened a watch, so changed values are not delivered, and staged changes wait. For those, run: values-watcher status -A --check, and then explain'
              runbook: docs/alerts.md#valueswatchernoleader
      - {eval_time: 30m, alertname: ValuesWatcherAbsent}

  - name: a watcher that goes
    interval: 1m
    input_series:
      - {series: 'values_watcher_build_info{version="1"}', values: 1x19 stale}
      - {series: 'values_watcher_watch_up{kind="Secret"}', values: 1x19 stale}
    alert_rule_test:
      - {eval_time: 29m, alertname: ValuesWatcherAbsent}
      - eval_time: 30m
        alertname: ValuesWatcherAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The watcher is down, or is not scraped.
              description: 'Prometheus has no metrics from the watcher, so its other alerts cannot fire. While it is down, staged changes wait. For those, run: values-watcher status -A --check, and then explain'
              runbook: docs/alerts.md#valueswatcherabsent
      - {eval_time: 30m, alertname: ValuesWatcherNoLeader}

  - name: a hold that lasts
    interval: 1m
    input_series:
      - {series: 'values_watcher_longest_hold_seconds{hold="failed-dependency"}', values: 0+60x60}
      - {series: 'values_watcher_longest_hold_seconds{hold="throttled"}', values: 0+60x60}
      - {series: 'values_watcher_longest_hold_seconds{hold="rollout"}', values: 0+60x60}
      # One release after another, each for a short while.
      - {series: 'values_watcher_longest_hold_seconds{hold="action"}', values: 300x60}
    alert_rule_test:
      - {eval_time: 35m, alertname: ValuesWatcherHoldLasting}
      - eval_time: 36m
        alertname: ValuesWatcherHoldLasting
        exp_alerts:
          - exp_labels: {severity: warning, hold: failed-dependency}
            exp_annotations:
              summary: The watcher has long kept changed values from a HelmRelease.
              description: "The hold failed-dependency has lasted over half an hour. For the releases, run: values-watcher status -A"
              runbook: docs/alerts.md#valueswatcherholdlasting

  - name: a window and a freeze page nobody, nor does a rollout that waits behind them
    interval: 1m
    input_series:
      - {series: 'values_watcher_longest_hold_seconds{hold="window"}', values: 0+60x480 0x420}
      - {series: 'values_watcher_longest_hold_seconds{hold="freeze"}', values: 0+60x120 0x780}
      - {series: 'values_watcher_held_releases{hold="window"}', values: 1x480 0x420}
      - {series: 'values_watcher_held_releases{hold="freeze"}', values: 1x120 0x780}
      - {series: 'values_watcher_longest_hold_seconds{hold="rollout"}', values: 0+60x900}
    alert_rule_test:
      - {eval_time: 1h, alertname: ValuesWatcherHoldLasting}
      - {eval_time: 7h, alertname: ValuesWatcherHoldLasting}
      # The rollout has six hours from the window's opening.
      - {eval_time: 13h, alertname: ValuesWatcherHoldLasting}
      - eval_time: 15h
        alertname: ValuesWatcherHoldLasting
        exp_alerts:
          - exp_labels: {severity: warning, hold: rollout}
            exp_annotations:
              summary: The watcher has long kept changed values from a HelmRelease.
              description: "The hold rollout has lasted over half an hour. For the releases, run: values-watcher status -A"
              runbook: docs/alerts.md#valueswatcherholdlasting

  - name: a setting that cannot be read
    interval: 1m
    input_series:
      - {series: 'values_watcher_longest_hold_seconds{hold="bad-setting"}', values: 0+60x60}
      - {series: 'values_watcher_held_releases{hold="freeze"}', values: 1x60}
    alert_rule_test:
      - eval_time: 36m
        alertname: ValuesWatcherHoldLasting
        exp_alerts:
          - exp_labels: {severity: warning, hold: bad-setting}
            exp_annotations:
              summary: The watcher has long kept changed values from a HelmRelease.
              description: "The hold bad-setting has lasted over half an hour. For the releases, run: values-watcher status -A"
              runbook: docs/alerts.md#valueswatcherholdlasting

  - name: a halted rollout is one page
    interval: 1m
    input_series:
      - {series: 'values_watcher_rollout_halted{group="shop", namespace="apps", name="canary"}', values: 1x60}
      - {series: 'values_watcher_release_state{namespace="apps", name="canary", state="stalled"}', values: 1x60}
      - {series: 'values_watcher_release_state{namespace="apps", name="web", state="halted"}', values: 1x60}
      - {series: 'values_watcher_longest_hold_seconds{hold="halted"}', values: 0+60x60}
    alert_rule_test:
      - {eval_time: 4m, alertname: ValuesWatcherRolloutHalted}
      - eval_time: 5m
        alertname: ValuesWatcherRolloutHalted
        exp_alerts:
          - exp_labels: {severity: warning, group: shop, namespace: apps, name: canary}
            exp_annotations:
              summary: A change has failed on one HelmRelease, and is kept from the rest of its group.
              description: "The rollout shop has halted. Run: values-watcher explain canary -n apps"
              runbook: docs/alerts.md#valueswatcherrollouthalted
      - {eval_time: 50m, alertname: ValuesWatcherReleaseStalled}
      - {eval_time: 50m, alertname: ValuesWatcherHoldLasting}
