# Alerts on the metrics of tracepointd-metrics.service. Name this file under `rule_files` in
# prometheus.yml, and scrape the service in a job named tracepointd.
groups:
  - name: tracepointd
    rules:
      - alert: TracepointdDown
        expr: tracepointd_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: tracepointd on {{ $labels.instance }} does not answer
          description: No events are recorded. See `systemctl status tracepointd`.

      - alert: TracepointdMetricsDown
        expr: up{job="tracepointd"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: tracepointd on {{ $labels.instance }} cannot be scraped
          description: The other alerts are blind. See `systemctl status tracepointd-metrics`.

      - alert: TracepointdConfigDegraded
        expr: tracepointd_config_degraded == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: tracepointd on {{ $labels.instance }} runs only part of its config
          description: "`tracepointctl status` lists the errors. Mend the config and reload."

      # A loss under max_rate was asked for. A rare reason has no series before its first loss, and
      # increase() cannot see that one, so the second half finds series that are new.
      - alert: TracepointdLosingRecords
        expr: >-
          increase(tracepointd_lost_total{reason!="rate_limit"}[10m]) > 0
          or (tracepointd_lost_total{reason!="rate_limit"} > 0
              unless last_over_time(tracepointd_lost_total[1h] offset 10m))
             and ignoring (sub, reason) tracepointd_uptime_seconds offset 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sub }} on {{ $labels.instance }} loses records ({{ $labels.reason }})"
          description: "`tracepointctl status` names the remedy."

      - alert: TracepointdGaps
        expr: increase(tracepointd_gaps_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sub }} on {{ $labels.instance }} may have missed events"
          description: "`tracepointctl history {{ $labels.sub }} --since 15m` shows each gap and its reason."

      # A restart is a gap in every subscription.
      - alert: TracepointdRestarted
        expr: resets(tracepointd_uptime_seconds[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: tracepointd on {{ $labels.instance }} has restarted
          description: Events in between were not seen. See `journalctl -u tracepointd`.
