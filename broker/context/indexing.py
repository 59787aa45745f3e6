"""Write a catalogue's files, with one strip of the sky in memory at a time."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from broker.base.arrays import Array, Floats, Ints
from broker.base.errors import FluxbrokerError
from broker.context.catalog import ABOUT_FILE, RA_STEPS, ROW, ROWS_FILE, TEXT_FILE, Role, sort_keys
from broker.context.record import MAX_TEXT_CHARS, NUCLEUS_ARCSEC
from broker.photometry.cosmology import dimming

MAX_ROWS = 30_000_000

HOST_KPC, HOST_ARCSEC = 25.0, 60.0  # a host is within both
# Below this range a redshift is a star's, or says nothing of distance. Above it, it is a quasar's.
HOST_REDSHIFTS = (0.001, 1.5)
REACH_ARCSEC = {Role.STAR: 1.5, Role.AGN: NUCLEUS_ARCSEC, Role.TNS: 2.0}
NO_ROLE = -1

_HUBBLE_DISTANCE_MPC = 4283.0  # for 70 km/s/Mpc
_ZONES_PER_STRIP = 30


def write_catalog(
    folder: Path, name: str, origin: str, chunks: Iterable[pd.DataFrame]
) -> tuple[int, int]:
    """Each chunk has `ra`, `dec`, `role`, and any of `redshift`, `name` and `type`.

    Returns the numbers of rows kept and read. A row needs a position, and a host its redshift.
    """
    folder.mkdir(exist_ok=True)
    counts: Counter[int] = Counter()
    n_read, reach_arcsec = 0, 0.0
    with tempfile.TemporaryDirectory(dir=folder) as strips, (folder / TEXT_FILE).open("wb") as text:
        for chunk in chunks:
            n_read += len(chunk)
            refuse_too_many(n_read, origin)
            rows = _rows(_usable(chunk), text)
            _add_to_strips(rows, Path(strips))
            counts.update(pd.Series(rows["role"]).value_counts().to_dict())
            reach_arcsec = float(rows["reach_arcsec"].max(initial=reach_arcsec))
        if not counts:
            raise FluxbrokerError(
                f"{origin} has no usable row: each needs a position, and a galaxy its redshift"
            )
        _join_strips(Path(strips), folder / ROWS_FILE)
    by_role = {Role(role).name: count for role, count in sorted(counts.items())}
    about = {"name": name, "origin": origin, "counts": by_role, "reach_arcsec": reach_arcsec}
    (folder / ABOUT_FILE).write_text(json.dumps(about))
    return counts.total(), n_read


def refuse_too_many(n_rows: int, origin: str) -> None:
    if n_rows > MAX_ROWS:
        raise FluxbrokerError(
            f"{origin} has more than {MAX_ROWS:,} rows, the most that a catalogue may have: "
            "cut it to your part of the sky, or to its brighter entries"
        )


def _usable(chunk: pd.DataFrame) -> pd.DataFrame:
    chunk = chunk.reindex(columns=["ra", "dec", "role", "redshift", "name", "type"])
    placed = chunk["ra"].between(-360, 360) & chunk["dec"].between(-90, 90)
    far_enough = (chunk["role"] != Role.HOST) | chunk["redshift"].between(*HOST_REDSHIFTS)
    return chunk[placed & far_enough & (chunk["role"] != NO_ROLE)]


def _rows(chunk: pd.DataFrame, text: BinaryIO) -> Array:
    rows = np.empty(len(chunk), ROW)
    rows["dec"], rows["redshift"], rows["role"] = chunk["dec"], chunk["redshift"], chunk["role"]
    rows["key"] = sort_keys(chunk["ra"].to_numpy(float) % 360, chunk["dec"].to_numpy(float))
    rows["text_at"] = _write_lines(_plain(chunk["name"]) + "\t" + _plain(chunk["type"]), text)
    for role, arcsec in REACH_ARCSEC.items():
        rows["reach_arcsec"][rows["role"] == role] = arcsec
    hosts = rows["role"] == Role.HOST
    rows["reach_arcsec"][hosts] = _host_reach_arcsec(rows["redshift"][hosts])
    return rows


def luminosity_distance_mpc(redshift: float) -> float:
    return _HUBBLE_DISTANCE_MPC * math.sqrt(dimming(redshift) * (1 + redshift))


def _host_reach_arcsec(redshifts: Floats) -> Floats:
    grid = np.geomspace(*HOST_REDSHIFTS, 500)
    distances_kpc = [1e3 * luminosity_distance_mpc(z) / (1 + z) ** 2 for z in grid]
    arcsec = 3600 * np.degrees(HOST_KPC / np.interp(redshifts, grid, distances_kpc))
    return np.asarray(np.minimum(arcsec, HOST_ARCSEC))


def _plain(column: pd.Series) -> pd.Series:
    text = column.astype("string[pyarrow]").fillna("")
    return (
        text.str.replace(r"[\x00-\x20\x7f]+", " ", regex=True)
        .str.strip()
        .str.slice(0, MAX_TEXT_CHARS)
    )


def _write_lines(lines: pd.Series, text: BinaryIO) -> Ints:
    """Returns where each line starts."""
    encoded = [f"{line}\n".encode() for line in lines.tolist()]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    starts: Ints = text.tell() + np.cumsum(lengths) - lengths
    text.write(b"".join(encoded))
    return starts


def _add_to_strips(rows: Array, folder: Path) -> None:
    strips = rows["key"] // (_ZONES_PER_STRIP * RA_STEPS)
    for strip, members in pd.Series(strips).groupby(strips).indices.items():
        with (folder / f"{strip:03}").open("ab") as file:
            file.write(rows[members].tobytes())


def _join_strips(folder: Path, path: Path) -> None:
    with path.open("wb") as file:
        for strip in sorted(folder.iterdir()):
            rows = np.fromfile(strip, ROW)
            file.write(rows[np.argsort(rows["key"], kind="stable")].tobytes())
            strip.unlink()
