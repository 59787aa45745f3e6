"""Made-up alerts of the size and the mix of Rubin's: no key, cutouts, and long histories."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
import numpy as np

from broker.alerts.replay import Packet
from broker.base.arrays import Array, Floats
from broker.bench import rubin_schema
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve

TONIGHT_MJD = 60_900.0
HISTORY_DAYS = 365
LONGEST_HISTORY = 1_000  # sources; each tenfold range from 1 is equally common
SUPERNOVA_SHARE = 0.1
ALERTS_PER_OBJECT = 2  # Rubin visits a field twice in a night
DEEP_ALERTS, DEEP_HISTORY, DEEP_NIGHTS = 200, 600, 3
DEEP_SHARE = 0.12  # of the alerts
VISIT_DAYS = 35 / 86_400
ERROR_NJY = 200.0

_FIRST_ID = 2**57  # Avro takes nine bytes for it, as for all near it
_FRAME = b"\0" + (1199).to_bytes(4)  # schema 11.99
_LETTERS = np.frombuffer(b"ugrizy", np.uint8)


@dataclass(frozen=True)
class Thing:
    """An object on the sky, with all of its visits. Each is a detection."""

    number: int
    ra: float
    dec: float
    curve: LightCurve
    n_before: int  # of them, before tonight


def thing(number: int, mjd: Floats, n_before: int, is_supernova: bool = False) -> Thing:
    rng = np.random.default_rng(number)
    if is_supernova:
        day = mjd - mjd[0]
        flux = 2e4 * np.exp(-day / 30) / (1 + np.exp(-(day - 10) / 3))
    else:
        period_days, amplitude = 10 ** rng.uniform(-0.7, 2.5), 10 ** rng.uniform(3.3, 5)
        flux = amplitude * np.sin(2 * np.pi * (mjd / period_days + rng.random()))
    measured = rng.normal(flux, ERROR_NJY).astype(np.float32)
    errors, bands = np.full(len(mjd), ERROR_NJY), rng.choice(LSST_AA, len(mjd))
    curve = LightCurve.of(mjd, bands, measured, errors, np.ones(len(mjd)))
    return Thing(number, rng.uniform(0, 360), rng.uniform(-70, 10), curve, n_before)


def things_of_a_night(n_alerts: int) -> list[Thing]:
    rng, things = np.random.default_rng(0), list[Thing]()
    n_deep = max(round(DEEP_SHARE * n_alerts / DEEP_ALERTS), 1)
    visits = VISIT_DAYS * np.arange(DEEP_ALERTS)
    for number in range(n_deep):
        nights = TONIGHT_MJD + 0.1 + 3.0 * np.arange(-DEEP_NIGHTS, 1)
        things.append(thing(number, np.add.outer(nights, visits).ravel(), DEEP_HISTORY))
    for number in range(n_deep, n_deep + (n_alerts - n_deep * DEEP_ALERTS) // ALERTS_PER_OBJECT):
        is_supernova = rng.random() < SUPERNOVA_SHARE
        longest, days = (40, 60) if is_supernova else (LONGEST_HISTORY, HISTORY_DAYS)
        count = int(longest ** rng.random())
        before = np.sort(rng.uniform(0, 0.3, count) - rng.integers(1, days, count))
        tonight = rng.uniform(0, 0.3) + 0.023 * np.arange(ALERTS_PER_OBJECT)
        things.append(thing(number, TONIGHT_MJD + np.append(before, tonight), count, is_supernova))
    return things


def _encoded(schema: Any, value: Any) -> bytes:
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return body.getvalue()


class _Template:
    """One encoded record, copied with other values. fastavro would take minutes for a night."""

    def __init__(self, schema: Any) -> None:
        self.record = rubin_schema.example(schema)
        self.data = _encoded(schema, self.record)
        self._schema = schema

    def _place(self, field: str, other_value: Any) -> int:
        """Where the field starts, found by giving it a value that differs in its first byte."""
        changed = _encoded(self._schema, self.record | {field: other_value})
        return next(i for i, byte in enumerate(changed) if byte != self.data[i])

    def writer(self, fields: dict[str, Any]) -> Callable[[dict[str, Array]], Array]:
        """It gives a row of bytes for each record. `fields` has another value for each."""
        places = {name: self._place(name, v) for name, v in fields.items() if name in self.record}

        def write(columns: dict[str, Array]) -> Array:
            count = len(columns["band"])
            rows = np.tile(np.frombuffer(self.data, np.uint8), (count, 1))
            for name, start in places.items():
                cells = np.ascontiguousarray(columns[name]).view(np.uint8).reshape(count, -1)
                rows[:, start : start + cells.shape[1]] = cells
            return rows

        return write


def _varints(ids: Array) -> Array:
    sevens = (2 * (_FIRST_ID + ids[:, None]) >> 7 * np.arange(9)) & 0x7F
    return np.asarray(sevens | np.array([0x80] * 8 + [0]), dtype=np.uint8)


class Camera:
    """Writes packets in Rubin's schema 11 from the folder, or else in a stand-in."""

    def __init__(self, schemas: Path | None) -> None:
        self._schema = rubin_schema.newest_in(schemas) if schemas else rubin_schema.stand_in()
        parts = rubin_schema.records_of(self._schema)
        source, forced = (_Template(parts[n]) for n in ("diaSource", "prvDiaForcedSources"))
        numbers = dict.fromkeys(("midpointMjdTai", "ra", "dec", "psfFlux", "psfFluxErr"), 1 / 3)
        others = {
            **numbers,
            "band": "g",
            "diaSourceId": _FIRST_ID + 1,
            "diaObjectId": _FIRST_ID + 1,
        }
        self._write_sources, self._write_forced = source.writer(others), forced.writer(others)
        alert = rubin_schema.example(self._schema) | {"diaObject": None}
        alert |= {"prvDiaSources": [source.record], "prvDiaForcedSources": [forced.record]}
        self._head, _, rest = _encoded(self._schema, alert).partition(source.data)
        # What follows the trigger: two arrays, each a branch, a count, the items and a zero.
        self._tail = rest[len(source.data) + len(forced.data) + 6 :]

    def write_schema(self, folder: Path) -> None:
        named = self._schema | {"name": "alert", "namespace": "lsst.v11_99"}
        (folder / "alert.avsc").write_text(json.dumps(named))

    def packets(self, seen: Thing, first: int, stop: int | None = None) -> Iterator[Packet]:
        """The alerts of its visits from `first` on, each with all earlier ones."""
        curve, count = seen.curve, len(seen.curve)
        columns = {
            "diaSourceId": _varints(np.arange(count)),
            "diaObjectId": _varints(np.full(count, seen.number)),
            "midpointMjdTai": curve.mjd,
            "ra": np.full(count, seen.ra),
            "dec": np.full(count, seen.dec),
            "band": _LETTERS[np.searchsorted(LSST_AA, curve.wavelength_aa)],
            "psfFlux": curve.flux_njy.astype(np.float32),
            "psfFluxErr": curve.flux_err_njy.astype(np.float32),
        }
        sources, forced = self._write_sources(columns), self._write_forced(columns)
        for i in range(first, count if stop is None else stop):
            history = _array(sources[:i]) + _array(forced[1:i])
            body = self._head + sources[i].tobytes() + history + self._tail
            yield Packet(float(curve.mjd[i]), "", _FRAME + body)

    def night(self, things: list[Thing]) -> list[Packet]:
        tonight = (packet for one in things for packet in self.packets(one, one.n_before))
        return sorted(tonight, key=lambda packet: packet.mjd)

    def eve(self, things: list[Thing]) -> Iterator[Packet]:
        """Each object's last alert before tonight."""
        for one in things:
            yield from self.packets(one, one.n_before - 1, one.n_before)


def _array(rows: Array) -> bytes:
    return b"\2" + _encoded("long", len(rows)) + rows.tobytes() + b"\0" if len(rows) else b"\0"
