"""A worker's /metrics, /healthz and /readyz."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from broker.base.errors import FluxbrokerError
from broker.store import notices, outbox
from broker.stream.source import KafkaSource
from broker.stream.tally import Tally
from broker.stream.worker import Worker

QUERY_SECONDS = 2.0
STUCK_SECONDS = 600.0  # with no batch, idle poll or retry


class _Metrics(Collector):
    def __init__(self, worker: Worker, source: KafkaSource) -> None:
        self._tally, self._source, self._database = worker.tally, source, worker.pipeline.database
        self._unsent = self._unsent_notices = 0

    def _count_unsent(self) -> None:
        with suppress(FluxbrokerError), self._database.reading(QUERY_SECONDS) as connection:
            self._unsent = outbox.count(connection)
            self._unsent_notices = sum(one.n for one in notices.waiting(connection).values())

    def collect(self) -> Iterator[Metric]:
        tally = self._tally
        labelled = (
            (
                "alerts",
                "Alerts, by outcome.",
                "outcome",
                {"answered": 0, "dead_letter": 0} | tally.alerts,
            ),
            ("stage_seconds", "Time spent in each stage.", "stage", dict(tally.seconds)),
        )
        for name, text, label, values in labelled:
            family = CounterMetricFamily(f"fluxbroker_{name}", text, labels=[label])
            for key, value in values.items():
                family.add_metric([key], max(value, 0))
            yield family
        yield CounterMetricFamily("fluxbroker_batches", "Batches finished.", tally.batches)
        yield CounterMetricFamily("fluxbroker_published", "Messages confirmed.", tally.published)
        expired = self._source.n_expired
        yield CounterMetricFamily("fluxbroker_expired_alerts", "Deleted unread.", expired)
        self._count_unsent()
        gauges = (
            ("lag_messages", "Unread in this worker's partitions.", self._source.lag()),
            ("unsent_messages", "Stored, but not yet taken by Kafka.", self._unsent),
            ("unsent_notices", "Not yet taken by their endpoints.", self._unsent_notices),
            ("paused_partitions", "By a flood of dead letters.", len(self._source.paused)),
            ("setups", "Different models, formats or filters among workers.", tally.n_setups),
            (
                "ready",
                "0 during an outage, a flood or a stalled input.",
                _is_ready(tally, self._source),
            ),
        )
        for name, text, value in gauges:
            yield GaugeMetricFamily(f"fluxbroker_{name}", text, value)


def _is_ready(tally: Tally, source: KafkaSource) -> bool:
    return source.is_receiving and tally.outage is None and not source.paused


def serve(worker: Worker, source: KafkaSource) -> ThreadingHTTPServer:
    tally, settings = worker.tally, worker.pipeline.settings
    host, port = settings.metrics_host, settings.metrics_port or 0
    registry = prometheus.CollectorRegistry()
    registry.register(_Metrics(worker, source))
    prometheus.ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            # An outage is no reason to be restarted, so it fails only the second check.
            checks = {
                "/healthz": time.monotonic() < tally.alive_at + STUCK_SECONDS,
                "/readyz": _is_ready(tally, source),
            }
            path = self.path.partition("?")[0]
            if path == "/metrics":
                status, body = 200, prometheus.generate_latest(registry)
            elif path in checks:
                status, body = (200, b"ok\n") if checks[path] else (503, b"not now\n")
            else:
                status, body = 404, b"try /metrics, /healthz or /readyz\n"
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise FluxbrokerError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
