# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a severe finding alerts for an hour, and old, mild and suspect ones never do
    interval: 1m
    input_series:
      - series: npufuzz_findings{kind="out-of-bounds-write", severity="critical", status="confirmed"}
        values: 2x9 3x90
      - series: npufuzz_findings{kind="hang", severity="high", status="suspect"}
        values: 0x9 5x90
      - series: npufuzz_findings{kind="wrong-code", severity="low", status="confirmed"}
        values: 0x9 1x90
      - series: npufuzz_findings{kind="host-crash", severity="high", status="confirmed"}
        values: 4x9 3x90
    alert_rule_test:
      - {eval_time: 9m, alertname: NpufuzzNewSevereFinding}
      - eval_time: 11m
        alertname: NpufuzzNewSevereFinding
        exp_alerts:
          - exp_labels: {kind: out-of-bounds-write, severity: critical, status: confirmed}
            exp_annotations:
              summary: A finding of kind out-of-bounds-write became confirmed in the last hour.
              page: /findings?kind=out-of-bounds-write&status=confirmed
      - {eval_time: 75m, alertname: NpufuzzNewSevereFinding}

  - name: a restart of the coordinator makes no finding new
    interval: 1m
    input_series:
      - series: npufuzz_findings{kind="hang", severity="high", status="confirmed"}
        values: 2x9 stale _x9 2x20
    alert_rule_test:
      - {eval_time: 22m, alertname: NpufuzzNewSevereFinding}

  - name: a stalled campaign alerts, and a working or paused one does not
    interval: 1m
    input_series:
      - {series: 'npufuzz_last_progress_timestamp_seconds{campaign="1"}', values: 0x30}
      - {series: 'npufuzz_last_progress_timestamp_seconds{campaign="2"}', values: 0+60x30}
      - {series: 'npufuzz_last_progress_timestamp_seconds{campaign="3"}', values: 0x5 stale}
    alert_rule_test:
      - {eval_time: 19m, alertname: NpufuzzCampaignStalled}
      - eval_time: 22m
        alertname: NpufuzzCampaignStalled
        exp_alerts:
          - exp_labels: {campaign: "1", severity: warning}
            exp_annotations:
              summary: Campaign 1 is running, but no device works for it.
              page: /campaigns/1

  - name: a lost agent alerts, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'npufuzz_agent_up{agent="gone"}', values: 1 0x10}
      - {series: 'npufuzz_agent_up{agent="back"}', values: 1x4 0 0 0 1x4}
    alert_rule_test:
      - eval_time: 7m
        alertname: NpufuzzAgentLost
        exp_alerts:
          - exp_labels: {agent: gone, severity: warning}
            exp_annotations: {summary: Agent gone went away without draining., page: /devices}

  - name: a sick device alerts across its retries, and a short quarantine does not
    interval: 1m
    input_series:
      - {series: 'npufuzz_devices{agent="sick", state="quarantined"}', values: 1 1 0 1 1 1 0 1x10}
      - {series: 'npufuzz_devices{agent="healed", state="quarantined"}', values: 1 1 1 0x14}
      - {series: 'npufuzz_devices{agent="tired", state="resting"}', values: 1x17}
    alert_rule_test:
      - eval_time: 11m
        alertname: NpufuzzDeviceQuarantined
        exp_alerts:
          - exp_labels: {agent: sick, state: quarantined, severity: warning}
            exp_annotations: {summary: A device of agent sick keeps failing its probe., page: /devices}

  - name: a disk that is low, or filling, alerts
    interval: 1m
    input_series:
      - {series: 'npufuzz_store_free_bytes{instance="low"}', values: 500000000x120}
      - {series: 'npufuzz_store_free_bytes{instance="filling"}', values: 20000000000-50000000x120}
      - {series: 'npufuzz_store_free_bytes{instance="roomy"}', values: 20000000000-100000x120}
    alert_rule_test:
      - eval_time: 90m
        alertname: NpufuzzDiskLow
        exp_alerts:
          - exp_labels: {instance: low, severity: critical}
            exp_annotations:
              summary: The store's disk has less than 1 GiB free. The coordinator stops when it is full.
      - eval_time: 90m
        alertname: NpufuzzDiskFilling
        exp_alerts:
          - exp_labels: {instance: filling, severity: warning}
            exp_annotations:
              summary: At its present rate, the store's disk is full within a day.

  - name: snapshots that stopped, and a coordinator that is down, alert
    interval: 5m
    input_series:
      - {series: 'npufuzz_last_snapshot_timestamp_seconds{instance="stuck"}', values: 0x320}
      - {series: 'npufuzz_last_snapshot_timestamp_seconds{instance="fresh"}', values: 0+300x320}
      - {series: 'up{job="npufuzz", instance="farm:7471"}', values: 1 0x5}
      - {series: 'up{job="other", instance="other:80"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 24h, alertname: NpufuzzSnapshotOld}
      - eval_time: 26h
        alertname: NpufuzzSnapshotOld
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations:
              summary: The newest snapshot is more than a day old. The coordinator's log says why.
      - eval_time: 15m
        alertname: NpufuzzCoordinatorDown
        exp_alerts:
          - exp_labels: {job: npufuzz, instance: "farm:7471", severity: critical}
            exp_annotations: {summary: "The coordinator at farm:7471 does not answer."}
