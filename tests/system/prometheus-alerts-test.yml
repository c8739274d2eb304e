# Unit tests of conf/prometheus-alerts.yml, for `promtool test rules`. Each instance has one fault,
# and `well` has none.
rule_files: [../../conf/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tracepointd_up{instance="well"}', values: 1x18 0 1x20}
      - {series: 'tracepointd_up{instance="down"}', values: 1x14 0x5 1x20}
      - {series: 'up{instance="well",job="tracepointd"}', values: 1x40}
      - {series: 'up{instance="well",job="other"}', values: 0x40}
      - {series: 'up{instance="blind",job="tracepointd"}', values: 1x9 0x10 1x20}
      - {series: 'tracepointd_config_degraded{instance="well"}', values: 0x40}
      - {series: 'tracepointd_config_degraded{instance="degraded"}', values: 1x20 0x20}
      - {series: 'tracepointd_uptime_seconds{instance="well"}', values: 0+60x40}
      - {series: 'tracepointd_uptime_seconds{instance="rare"}', values: 0+60x40}
      - {series: 'tracepointd_uptime_seconds{instance="restarted"}', values: 0+60x14 0+60x25}
      - {series: 'tracepointd_gaps_total{instance="well",sub="a"}', values: 3x40}
      - {series: 'tracepointd_gaps_total{instance="gap",sub="a"}', values: 0x14 1x25}
      - {series: 'tracepointd_lost_total{instance="well",sub="a",reason="expired"}', values: 7x40}
      - {series: 'tracepointd_lost_total{instance="well",sub="a",reason="rate_limit"}', values: 0+9x40}
      - {series: 'tracepointd_lost_total{instance="full",sub="a",reason="ring_full"}', values: 0x14 5x25}
      - {series: 'tracepointd_lost_total{instance="rare",sub="a",reason="no_memory"}', values: _x15 1x25}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="TracepointdDown",instance="down"}', value: 1}
          - {labels: '{alertname="TracepointdMetricsDown",instance="blind"}', value: 1}
          - {labels: '{alertname="TracepointdConfigDegraded",instance="degraded"}', value: 1}
          - {labels: '{alertname="TracepointdLosingRecords",instance="full"}', value: 1}
          - {labels: '{alertname="TracepointdLosingRecords",instance="rare"}', value: 1}
          - {labels: '{alertname="TracepointdGaps",instance="gap"}', value: 1}
          - {labels: '{alertname="TracepointdRestarted",instance="restarted"}', value: 1}
      # Counts that were there at the first scrape are old news.
      - expr: ALERTS{instance="well"}
        eval_time: 5m
        exp_samples: []
      - expr: ALERTS
        eval_time: 39m
        exp_samples: []
    alert_rule_test:
      - alertname: TracepointdGaps
        eval_time: 19m
        exp_alerts:
          - exp_labels: {instance: gap, sub: a, severity: warning}
            exp_annotations:
              summary: a on gap may have missed events
              description: "`tracepointctl history a --since 15m` shows each gap and its reason."
