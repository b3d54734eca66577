# `critical` means that mail is held up, or that the model is about to be lost. `warning` can wait for the morning.
groups:
  - name: spamd
    rules:
      - alert: SpamdDown
        expr: up{job="spamd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: spamd does not answer on {{ $labels.instance }}, so mail may be queueing in front of it.
          action: Run `systemctl status spamd-relay`, and read `journalctl -u spamd-relay`.

      - alert: SpamdRelayDown
        expr: spamd_part_healthy{part="relay"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No relay worker is serving on {{ $labels.instance }}.
          action: Read the log for why the workers stop.

      - alert: SpamdNextHopDown
        expr: spamd_part_healthy{part="next_hop"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The next hop of {{ $labels.instance }} takes no mail. Clients get a 4xx and will try again.
          action: Start the next hop. `spamd doctor` says how it fails.

      - alert: SpamdMailNotDelivered
        expr: |
          sum without (verdict, action) (increase(spamd_messages_total{action=~"deferred|refused"}[10m])) >= 5
          > sum without (verdict, action) (increase(spamd_messages_total{action="delivered"}[10m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most mail through {{ $labels.instance }} is deferred or refused.
          action: Read the replies under "Undelivered" on the dashboard, then the next hop's log.

      - alert: SpamdRecipientsDeferred
        expr: |
          increase(spamd_envelope_deferrals_total[10m]) >= 5
          unless sum without (verdict, action) (increase(spamd_messages_total{action="delivered"}[10m])) > 0
          unless ignoring (part) spamd_part_healthy{part="next_hop"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The next hop of {{ $labels.instance }} answers, but puts off every sender or recipient.
          action: Read the next hop's log. A user database or policy service that is down does this.

      - alert: SpamdRedisDown
        expr: spamd_redis_state{state="unreachable"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Redis is unreachable from {{ $labels.instance }}. Mail is scored from memory, and nothing is learned.
          action: Bring Redis back, and don't restart spamd until then. `spamd doctor` says how it fails.

      - alert: SpamdRedisLostModel
        expr: spamd_redis_state{state="empty"} == 1
        labels: {severity: critical}
        annotations:
          summary: Redis came back empty. The model lives only in the memory of {{ $labels.instance }}.
          action: Run `spamd restore FILE` or `spamd train` before spamd is restarted.

      - alert: SpamdRedisWentBack
        expr: spamd_redis_state{state="older"} == 1
        labels: {severity: warning}
        annotations:
          summary: Redis came back to {{ $labels.instance }} with an older model, so recent lessons are lost.
          action: Set `appendonly yes` in Redis, and restore a newer backup if there is one.

      - alert: SpamdRedisRefusesWrites
        expr: spamd_redis_state{state=~"full|read_only"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Redis is {{ $labels.state }}, so {{ $labels.instance }} learns nothing.
          action: If it is full, raise its `maxmemory`. If it is read-only, point `redis.url` at the master.

      - alert: SpamdMirrorStale
        expr: |
          timestamp(spamd_mirror_synced_timestamp_seconds) - spamd_mirror_synced_timestamp_seconds > 60
          and ignoring (state) spamd_redis_state{state="ok"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A worker on {{ $labels.instance }} does not follow the model, though Redis is well.
          action: Read the log, then restart spamd.

      - alert: SpamdImapFailing
        expr: spamd_part_healthy{part="imap"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An IMAP account can't be read, so its moves teach {{ $labels.instance }} nothing.
          action: The dashboard and `spamd doctor` name the account and the cause.

      - alert: SpamdCertificateFailing
        expr: spamd_part_healthy{part="certificate"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate of {{ $labels.instance }} is expired or unreadable.
          action: Renew it, and run `systemctl reload spamd-relay`.

      - alert: SpamdModelNotReady
        expr: spamd_model_ready == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model on {{ $labels.instance }} has too few lessons, so it marks no spam.
          action: Run `spamd train --spam PATH --ham PATH`, or add an `[[imap]]` account.

      - alert: SpamdMailUnscanned
        expr: sum without (action) (increase(spamd_messages_total{verdict="unscanned"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Mail passed {{ $labels.instance }} without a score.
          action: If Redis was away at the start, bring it back. Otherwise look for `unscanned` in the log.

      - alert: SpamdWorkersRestarting
        expr: increase(spamd_worker_restarts_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Relay workers keep dying on {{ $labels.instance }}.
          action: Read the log for why, and the kernel's log for a lack of memory.

      - alert: SpamdGoodMailMarked
        expr: |
          sum by (job) (increase(spamd_corrections_total{kind="rescued_ham"}[1d])) >= 10
          > 0.005 * sum by (job) (increase(spamd_messages_total{verdict=~"ham|unsure"}[1d]))
        labels: {severity: warning}
        annotations:
          summary: In a day, users rescued over 0.5% of their good mail from Junk.
          action: Read the clues of that mail on the dashboard. Teach more ham, or raise `policy.spam_score`.
