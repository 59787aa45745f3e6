"""A catalogue on disk, and the search in it. Its files are mapped, so all workers share them.

Rows are sorted by zone of declination, and by right ascension within a zone (Gray et al. 2006).
"""

import json
import math
import mmap
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array, Floats, Ints
from broker.base.jit import compiled

ABOUT_FILE, ROWS_FILE, TEXT_FILE = "about.json", "rows.bin", "text.txt"
ROW = np.dtype(
    [
        ("key", "<i8"),  # the zone, then the right ascension in `RA_STEPS` of a turn
        ("dec", "<f8"),
        ("text_at", "<i8"),  # where the line "name<tab>type" starts in the text file
        ("redshift", "<f4"),
        ("reach_arcsec", "<f4"),  # how far away an object may be, and still belong to this entry
        ("role", "u1"),
    ]
)
ZONE_DEGREES = 1 / 30
RA_STEPS = 2**32  # each is 0.0003″


class Role(IntEnum):
    """What an entry can be to an object."""

    HOST = 0
    STAR = 1
    AGN = 2
    TNS = 3


N_ROLES = len(Role)


class Entry(NamedTuple):
    name: str
    type: str
    redshift: float
    ra: float
    dec: float


def sort_keys(ra_degrees: Floats, dec_degrees: Floats) -> Ints:
    zones = ((dec_degrees + 90) / ZONE_DEGREES).astype(np.int64)
    steps = (ra_degrees / 360 * RA_STEPS).astype(np.int64) % RA_STEPS
    return zones * RA_STEPS + steps


class Catalog:
    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / ABOUT_FILE).read_text())
        self.name: str = about["name"]
        self.origin: str = about["origin"]
        self.counts = {Role[role]: int(count) for role, count in about["counts"].items()}
        self._reach_degrees: float = about["reach_arcsec"] / 3600
        self._rows = np.frombuffer(_mapped(folder / ROWS_FILE), ROW)
        self._text = _mapped(folder / TEXT_FILE)

    def nearest(self, ra_degrees: Floats, dec_degrees: Floats) -> tuple[Ints, Floats]:
        """For each position and role: the nearest row in reach or −1, and the arcseconds to it."""
        found = np.full((len(ra_degrees), N_ROLES), -1)
        arcsec = np.full(found.shape, np.inf)
        _search(self._rows, ra_degrees, dec_degrees, self._reach_degrees, found, arcsec)
        return found, arcsec

    def entry(self, row: int) -> Entry:
        key, dec, start, redshift, _, _ = self._rows[row].item()
        name, entry_type = self._text[start : self._text.find(b"\n", start)].decode().split("\t")
        ra = (key + 1) % RA_STEPS * 360 / RA_STEPS  # rounded up, or 10h would be named 09h59m
        return Entry(name, entry_type, redshift, ra, dec)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@compiled
def _search(
    rows: Array, ras: Floats, decs: Floats, reach: float, found: Ints, arcsec: Floats
) -> None:
    for i in range(len(ras)):
        ra, dec = ras[i], decs[i]
        poleward = abs(dec) + reach
        half_width = 180.0 if poleward > 89.9 else reach / math.cos(math.radians(poleward))
        west = math.floor((ra - half_width) / 360 * RA_STEPS)
        east = math.ceil((ra + half_width) / 360 * RA_STEPS)
        south = int(max(dec - reach + 90, 0) / ZONE_DEGREES)
        north = int((dec + reach + 90) / ZONE_DEGREES)
        for zone in range(south, north + 1):
            for turn in (-RA_STEPS, 0, RA_STEPS):  # the window may cross 0h
                low, high = max(west + turn, 0), min(east + turn, RA_STEPS - 1)
                if low <= high:
                    start = zone * RA_STEPS
                    _scan(rows, start + low, start + high, ra, dec, found[i], arcsec[i])


@compiled
def _scan(
    rows: Array, low_key: int, high_key: int, ra: float, dec: float, found: Ints, arcsec: Floats
) -> None:
    for at in range(_first_from(rows, low_key), len(rows)):
        row = rows[at]
        if row["key"] > high_key:
            break
        apart = arcsec_between(ra, dec, row["key"] % RA_STEPS * 360 / RA_STEPS, row["dec"])
        if apart <= row["reach_arcsec"] and apart < arcsec[row["role"]]:
            found[row["role"]], arcsec[row["role"]] = at, apart


@compiled
def _first_from(rows: Array, key: int) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        if rows[middle]["key"] < key:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def arcsec_between(ra: float, dec: float, other_ra: float, other_dec: float) -> float:
    along = math.sin(math.radians(other_dec - dec) / 2) ** 2
    across = math.sin(math.radians(other_ra - ra) / 2) ** 2
    haversine = along + math.cos(math.radians(dec)) * math.cos(math.radians(other_dec)) * across
    return 3600 * math.degrees(2 * math.asin(math.sqrt(min(haversine, 1.0))))
