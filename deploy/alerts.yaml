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
        annotations: {summary: Answers are stored but Kafka does not take them.}
      - alert: FluxbrokerFallingBehind
        expr: sum(fluxbroker_lag_messages) > 100000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Add workers before the topic's retention overtakes them.}
      - alert: FluxbrokerDeadLetters
        expr: sum(increase(fluxbroker_alerts_total{outcome="dead_letter"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: See `fluxbroker dead-letters list`.}
