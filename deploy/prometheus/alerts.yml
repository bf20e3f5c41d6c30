groups:
  - name: npufuzz
    rules:
      - alert: NpufuzzNewSevereFinding
        expr: |
          npufuzz_findings{severity=~"critical|high", status=~"confirmed|regressed"}
            > min_over_time(npufuzz_findings[1h])
        annotations:
          summary: A finding of kind {{ $labels.kind }} became {{ $labels.status }} in the last hour.
          page: /findings?kind={{ $labels.kind }}&status={{ $labels.status }}

      - alert: NpufuzzCampaignStalled
        expr: time() - npufuzz_last_progress_timestamp_seconds > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Campaign {{ $labels.campaign }} is running, but no device works for it.
          page: /campaigns/{{ $labels.campaign }}

      - alert: NpufuzzAgentLost
        expr: npufuzz_agent_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Agent {{ $labels.agent }} went away without draining.
          page: /devices

      # A sick device leaves quarantine for each retry, so the rule looks back over those gaps.
      - alert: NpufuzzDeviceQuarantined
        expr: max_over_time(npufuzz_devices{state="quarantined"}[3m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A device of agent {{ $labels.agent }} keeps failing its probe.
          page: /devices

      - alert: NpufuzzDiskLow
        expr: npufuzz_store_free_bytes < 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The store's disk has less than 1 GiB free. The coordinator stops when it is full.

      - alert: NpufuzzDiskFilling
        expr: predict_linear(npufuzz_store_free_bytes[6h], 24 * 3600) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: At its present rate, the store's disk is full within a day.

      - alert: NpufuzzSnapshotOld
        expr: time() - npufuzz_last_snapshot_timestamp_seconds > 25 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest snapshot is more than a day old. The coordinator's log says why.

      - alert: NpufuzzCoordinatorDown
        expr: up{job="npufuzz"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} does not answer.
