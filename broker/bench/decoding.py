"""From a Rubin packet with a long history to a light curve, beside fastavro's full decode."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro
import numpy as np

from broker.alerts.packet import PacketReader
from broker.base.errors import FluxbrokerError
from broker.bench.measure import Measure, ratios, seconds_per_call

PREVIOUS_SOURCES = 300


def _stand_in() -> Any:
    """Rubin's schemas are not ours to ship. This has about their number and mix of fields."""
    kinds = {
        "diaSourceId": "long",
        "diaObjectId": "long",
        "midpointMjdTai": "double",
        "band": "string",
    }
    kinds |= dict.fromkeys(("psfFlux", "psfFluxErr", *(f"value{i}" for i in range(55))), "float")
    kinds |= {f"flag{i}": "boolean" for i in range(35)} | {"ra": "double", "dec": "double"}
    fields = [{"name": name, "type": ["null", kind]} for name, kind in kinds.items()]
    parts = {
        "diaSource": {"type": "record", "name": "source", "fields": fields},
        "prvDiaSources": {"type": "array", "items": "source"},
        "cutouts": "bytes",
    }
    return {
        "type": "record",
        "name": "alert",
        "fields": [{"name": n, "type": t} for n, t in parts.items()],
    }


def _newest_in(folder: Path) -> Any:
    files = sorted(folder.rglob("lsst.v11_*.alert.avsc"))
    if not files:
        raise FluxbrokerError(f"{folder} has no Rubin schema 11.x")
    schema = fastavro.schema.load_schema(str(files[-1]))
    return json.loads(fastavro.schema.to_parsing_canonical_form(schema))


def _fill(schema: Any, name: str, named: dict[str, Any], rng: np.random.Generator) -> Any:
    if isinstance(schema, list):
        empty = name in ("timeWithdrawnMjdTai", "prvDiaForcedSources", "ssSource", "mpc_orbits")
        return None if empty else _fill(schema[-1], name, named, rng)
    if isinstance(schema, dict) and schema["type"] == "array":
        return [_fill(schema["items"], name, named, rng) for _ in range(PREVIOUS_SOURCES)]
    if isinstance(schema, dict):
        named[schema["name"]] = schema
        return {f["name"]: _fill(f["type"], f["name"], named, rng) for f in schema["fields"]}
    if schema in named:
        return _fill(named[schema], name, named, rng)
    if schema in ("float", "double"):
        return rng.uniform(60_000, 60_365) if "Mjd" in name else rng.uniform(1, 80)
    return {"string": "r", "boolean": False, "bytes": bytes(30_000), "int": 25}.get(schema, 2**57)


def run(repeats: int, schemas: Path | None) -> Iterator[Measure]:
    schema = _newest_in(schemas) if schemas else _stand_in()
    parsed, body = fastavro.parse_schema(schema), io.BytesIO()
    fastavro.schemaless_writer(body, parsed, _fill(schema, "", {}, np.random.default_rng(0)))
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
