# promtool test rules config/prometheus/spamd.rules.test.yml
# In each case node "a" has the trouble, and node "b" comes near it and must stay quiet.
rule_files: [spamd.rules.yml]
evaluation_interval: 1m

tests:
  - name: a part that stays down is named, and a restart is not
    interval: 1m
    input_series:
      - {series: 'up{job="spamd", instance="a"}', values: 0x20}
      - {series: 'up{job="spamd", instance="b"}', values: 1x14 0 1x5}
      - {series: 'up{job="other", instance="b"}', values: 0x20}
      - {series: 'spamd_part_healthy{instance="a", part="relay"}', values: 0x20}
      - {series: 'spamd_part_healthy{instance="a", part="next_hop"}', values: 0x20}
      - {series: 'spamd_part_healthy{instance="a", part="imap"}', values: 0x20}
      - {series: 'spamd_part_healthy{instance="a", part="certificate"}', values: 0x20}
      - {series: 'spamd_part_healthy{instance="b", part="next_hop"}', values: 1x14 0 1x5}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SpamdDown", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdRelayDown", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdNextHopDown", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdImapFailing", instance="a", severity="warning"}', value: 1}
          - {labels: '{alertname="SpamdCertificateFailing", instance="a", severity="warning"}', value: 1}

  - name: each state of Redis has its alert
    interval: 1m
    input_series:
      - {series: 'spamd_redis_state{instance="a", state="unreachable"}', values: 1x5}
      - {series: 'spamd_redis_state{instance="a", state="empty"}', values: 1x5}
      - {series: 'spamd_redis_state{instance="a", state="older"}', values: 1x5}
      - {series: 'spamd_redis_state{instance="a", state="full"}', values: 1x5}
      - {series: 'spamd_redis_state{instance="a", state="read_only"}', values: 1x5}
      - {series: 'spamd_redis_state{instance="b", state="ok"}', values: 1x4 0}
      - {series: 'spamd_redis_state{instance="b", state="read_only"}', values: 0x4 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="SpamdRedisDown", instance="a", severity="warning"}', value: 1}
          - {labels: '{alertname="SpamdRedisLostModel", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdRedisWentBack", instance="a", severity="warning"}', value: 1}
          - {labels: '{alertname="SpamdRedisRefusesWrites", instance="a", severity="warning"}', value: 2}

  - name: a stale mirror is an alert of its own only while Redis is well
    interval: 1m
    input_series:
      - {series: 'spamd_mirror_synced_timestamp_seconds{instance="a"}', values: 1x10}
      - {series: 'spamd_redis_state{instance="a", state="ok"}', values: 1x10}
      - {series: 'spamd_mirror_synced_timestamp_seconds{instance="b"}', values: 1x10}
      - {series: 'spamd_redis_state{instance="b", state="ok"}', values: 0x10}
      - {series: 'spamd_mirror_synced_timestamp_seconds{instance="c"}', values: 0+60x10}
      - {series: 'spamd_redis_state{instance="c", state="ok"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SpamdMirrorStale", instance="a", severity="warning"}', value: 1}

  - name: mail that is held up or unscanned, but not a few full mailboxes
    interval: 1m
    input_series:
      - {series: 'spamd_messages_total{instance="a", verdict="ham", action="deferred"}', values: 0+3x20}
      - {series: 'spamd_messages_total{instance="a", verdict="unscanned", action="delivered"}', values: 0x15 1x5}
      - {series: 'spamd_messages_total{instance="b", verdict="ham", action="deferred"}', values: 0+3x20}
      - {series: 'spamd_messages_total{instance="b", verdict="ham", action="delivered"}', values: 0+50x20}
      - {series: 'spamd_messages_total{instance="c", verdict="ham", action="refused"}', values: 0x11 2x9}
      - {series: 'spamd_messages_total{instance="c", verdict="unscanned", action="delivered"}', values: 7x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SpamdMailNotDelivered", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdMailUnscanned", instance="a", severity="warning"}', value: 1}

  - name: every recipient is put off, which is neither greylisting nor a next hop that is down
    interval: 1m
    input_series:
      - {series: 'spamd_envelope_deferrals_total{instance="a"}', values: 0+3x20}
      - {series: 'spamd_messages_total{instance="a", verdict="ham", action="delivered"}', values: 9x20}
      - {series: 'spamd_part_healthy{instance="a", part="next_hop"}', values: 1x20}
      - {series: 'spamd_envelope_deferrals_total{instance="b"}', values: 0+3x20}
      - {series: 'spamd_messages_total{instance="b", verdict="ham", action="delivered"}', values: 0+1x20}
      - {series: 'spamd_envelope_deferrals_total{instance="c"}', values: 0+3x20}
      - {series: 'spamd_part_healthy{instance="c", part="next_hop"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SpamdRecipientsDeferred", instance="a", severity="critical"}', value: 1}
          - {labels: '{alertname="SpamdNextHopDown", instance="c", severity="critical"}', value: 1}

  - name: slow troubles
    interval: 1m
    input_series:
      - {series: 'spamd_model_ready{instance="a"}', values: 0x70}
      - {series: 'spamd_model_ready{instance="b"}', values: 0x30 1x40}
      - {series: 'spamd_worker_restarts_total{instance="a"}', values: 0+1x70}
      - {series: 'spamd_worker_restarts_total{instance="b"}', values: 0x60 1x10}
      - {series: 'spamd_corrections_total{job="a", kind="rescued_ham"}', values: 0+1x70}
      - {series: 'spamd_messages_total{job="a", verdict="ham", action="delivered"}', values: 0+100x70}
      - {series: 'spamd_corrections_total{job="b", kind="rescued_ham"}', values: 0+1x70}
      - {series: 'spamd_messages_total{job="b", verdict="ham", action="delivered"}', values: 0+1000x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="SpamdModelNotReady", instance="a", severity="warning"}', value: 1}
          - {labels: '{alertname="SpamdWorkersRestarting", instance="a", severity="warning"}', value: 1}
          - {labels: '{alertname="SpamdGoodMailMarked", severity="warning"}', value: 1}
