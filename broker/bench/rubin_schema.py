"""Rubin's schema for the benchmarks, and a record to go with it."""

import io
import json
from functools import cache
from pathlib import Path
from typing import Any

import fastavro
import numpy as np
from astropy.io import fits

from broker.alerts.surveys.rubin import CUTOUTS
from broker.base.errors import FluxbrokerError

CUTOUT_SIDE, PSF_SIDE = 30, 41
_ABSENT = ("timeWithdrawnMjdTai", "ssObjectId", "ssSource", "mpc_orbits")
_VALUES = {
    "string": "r",
    "boolean": False,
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
    return _record("alert", parts | dict.fromkeys(CUTOUTS, "bytes"))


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


@cache
def _cutout() -> bytes:
    """As Rubin's usual one: the image, its variance and the point spread function, in 29 kB."""
    rng, scale = np.random.default_rng(0), 0.2 / 3600
    image, variance, psf = (
        rng.normal(size=(side, side)).astype("f4") for side in (CUTOUT_SIDE, CUTOUT_SIDE, PSF_SIDE)
    )
    header = fits.Header({"CRPIX1": 15.5, "CRPIX2": 15.5, "CDELT1": 1.0, "CDELT2": 1.0})
    header.update(PC1_1=-scale, PC1_2=0.0, PC2_1=0.0, PC2_2=scale)
    units = fits.PrimaryHDU(image, header), fits.ImageHDU(variance, header), fits.ImageHDU(psf)
    fits.HDUList(list(units)).writeto(file := io.BytesIO())
    return file.getvalue()


def example(schema: Any, name: str = "") -> Any:
    """A value with all fields but its arrays and an asteroid's."""
    if isinstance(schema, list):
        is_array = isinstance(schema[-1], dict) and schema[-1]["type"] == "array"
        return None if is_array or name in _ABSENT else example(schema[-1], name)
    if isinstance(schema, dict):
        return {f["name"]: example(f["type"], f["name"]) for f in schema["fields"]}
    return _cutout() if schema == "bytes" else _VALUES[schema]
