"""Rubin's schema for the benchmarks, and a record to go with it."""

import json
from pathlib import Path
from typing import Any

import fastavro

from broker.base.errors import FluxbrokerError

CUTOUT_BYTES = 30_000
_ABSENT = ("timeWithdrawnMjdTai", "ssObjectId", "ssSource", "mpc_orbits")
_VALUES = {
    "string": "r",
    "boolean": False,
    "bytes": bytes(CUTOUT_BYTES),
    "int": 25,
    "long": 2**57,
    "float": 0.75,
    "double": 0.75,
}


def _record(name: str, kinds: dict[str, Any]) -> Any:
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in kinds.items()],
    }


def stand_in() -> Any:
    """Rubin's schemas are not ours to ship. This has about their number and mix of fields."""
    shared = dict.fromkeys(("diaSourceId", "diaObjectId"), "long") | {"band": "string"}
    shared |= dict.fromkeys(("midpointMjdTai", "ra", "dec"), "double")
    shared |= dict.fromkeys(("psfFlux", "psfFluxErr"), "float")
    more = dict.fromkeys(("reliability", *(f"value{i}" for i in range(54))), "float")
    more |= {f"flag{i}": "boolean" for i in range(35)}
    source = _record("source", {name: ["null", kind] for name, kind in (shared | more).items()})
    forced = _record("forced", shared | {f"value{i}": "double" for i in range(3)})
    parts = {
        "diaSource": source,
        "prvDiaSources": ["null", {"type": "array", "items": "source"}],
        "prvDiaForcedSources": ["null", {"type": "array", "items": forced}],
    }
    return _record("alert", parts | {f"cutout{i}": "bytes" for i in range(3)})


def newest_in(folder: Path) -> Any:
    files = sorted(folder.rglob("lsst.v11_*.alert.avsc"))
    if not files:
        raise FluxbrokerError(f"{folder} has no Rubin schema 11.x")
    schema = fastavro.schema.load_schema(str(files[-1]))
    return json.loads(fastavro.schema.to_parsing_canonical_form(schema))


def records_of(alert: Any) -> dict[str, Any]:
    """The schemas of a detection and of a forced point, by the fields that define them."""
    kinds = {field["name"]: field["type"] for field in alert["fields"]}
    forced = kinds["prvDiaForcedSources"][-1]["items"]
    return {"diaSource": kinds["diaSource"], "prvDiaForcedSources": forced}


def example(schema: Any, name: str = "") -> Any:
    """A value with all fields but its arrays and an asteroid's."""
    if isinstance(schema, list):
        is_array = isinstance(schema[-1], dict) and schema[-1]["type"] == "array"
        return None if is_array or name in _ABSENT else example(schema[-1], name)
    if isinstance(schema, dict):
        return {f["name"]: example(f["type"], f["name"]) for f in schema["fields"]}
    return _VALUES[schema]
