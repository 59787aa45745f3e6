# Prometheus alerting rules for the workers.
groups:
  - name: fluxbroker
    rules:
      - alert: FluxbrokerNoWorker
        expr: absent(fluxbroker_ready)
        for: 5m
        labels: {severity: page}
        annotations: {summary: No worker is running.}
      - alert: FluxbrokerOutage
        expr: fluxbroker_ready == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "A worker is waiting for Kafka, Postgres or the schema registry."}
      - alert: FluxbrokerOutputRefused
        expr: max(fluxbroker_unsent_messages) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: Answers are stored but Kafka does not take them. See `fluxbroker refused list`.}
      - alert: FluxbrokerNoticesWait
        expr: max(fluxbroker_unsent_notices) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: An endpoint does not take its notices. See `fluxbroker notices list`.}
      - alert: FluxbrokerFallingBehind
        expr: sum(fluxbroker_lag_messages) > 100000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Add workers before the topic's retention overtakes them.}
      - alert: FluxbrokerDeadLetters
        expr: sum(increase(fluxbroker_alerts_total{outcome="dead_letter"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: See `fluxbroker dead-letters list`.}
      - alert: FluxbrokerFlood
        expr: sum(fluxbroker_paused_partitions) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Reading is paused by dead letters of one cause. Is there a new schema?"}
      - alert: FluxbrokerAlertsExpired
        # The second part is for a worker that found them as it started.
        expr: >-
          increase(fluxbroker_expired_alerts_total[1h]) > 0
          or (fluxbroker_expired_alerts_total > 0 unless fluxbroker_expired_alerts_total offset 1h)
        labels: {severity: page}
        annotations: {summary: Kafka deleted alerts before they were read.}
      - alert: FluxbrokerSilence
        expr: sum(increase(fluxbroker_alerts_total[30h])) == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "No alert for a whole night. Has the survey moved to another topic?"}
      - alert: FluxbrokerWorkersDiffer
        expr: max(fluxbroker_setups) > 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Workers have different models or filters. See `fluxbroker status`.}
