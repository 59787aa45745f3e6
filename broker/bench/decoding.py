"""From a Rubin packet with a long history to a light curve, beside fastavro's full decode."""

import io
from collections.abc import Iterator
from pathlib import Path

import fastavro

from broker.alerts.packet import PacketReader
from broker.base.errors import FluxbrokerError
from broker.bench import rubin_schema
from broker.bench.measure import Measure, ratios, seconds_per_call

PREVIOUS_SOURCES = 300


def run(repeats: int, schemas: Path | None) -> Iterator[Measure]:
    schema = rubin_schema.newest_in(schemas) if schemas else rubin_schema.stand_in()
    parsed, body = fastavro.parse_schema(schema), io.BytesIO()
    alert = rubin_schema.example(schema)
    trigger, *earlier = (
        alert["diaSource"] | {"midpointMjdTai": 60_365.0 - day}
        for day in range(PREVIOUS_SOURCES + 1)
    )
    fastavro.schemaless_writer(
        body, parsed, alert | {"diaSource": trigger, "prvDiaSources": earlier}
    )
    data, reader = body.getvalue(), PacketReader(schema)
    if len(reader.read_whole(data).curve) != PREVIOUS_SOURCES + 1:
        raise FluxbrokerError("the benchmark's packet did not decode whole")
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(1e3 * seconds_per_call(lambda: reader.read_whole(data)))
        theirs.append(
            1e3
            * seconds_per_call(lambda: fastavro.schemaless_reader(io.BytesIO(data), parsed, None))
        )
    kind = "Rubin packet" if schemas else "Rubin-sized packet"
    yield Measure(f"{kind} with {PREVIOUS_SOURCES} previous sources, to a light curve", ours, "ms")
    yield Measure("… faster than fastavro's full decode by", ratios(theirs, ours), "×", at_least=5)
