"""The wanted fields of one packet, as `walk` leaves them, and what all surveys do with them."""

import math
from dataclasses import dataclass

import numpy as np

from broker.alerts.alert import Alert, Epoch, Unreadable
from broker.alerts.limits import MJD_RANGE
from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled
from broker.photometry.curve import LightCurve
from broker.photometry.units import usable_redshift

N_COLUMNS = 10
# Row 0 has these, and each later row is a point. A survey numbers its own columns from EXTRA.
OBJECT, ALERT, PACKET, RA, DEC, REDSHIFT, HEAD_EXTRA = range(1, 8)
GROUP, TIME, BAND, FLUX, FLUX_ERR, EXTRA = range(6)
TRIGGER, DETECTION, FORCED = range(3)


@dataclass(frozen=True)
class Fields:
    data: bytes
    numbers: Floats
    exact: Ints

    @property
    def points(self) -> Floats:
        """Indexed by column first."""
        return self.numbers[1:].T

    def number(self, column: int) -> float:
        return float(self.numbers[0, column])

    def integer(self, column: int) -> int:
        return int(self.exact[0, column])

    def text(self, column: int) -> str:
        start, size = divmod(self.integer(column), 2**32)
        return self.data[start : start + size].decode(errors="replace")


@compiled
def by_code(codes: Floats, table: Floats) -> Floats:
    """Look small whole numbers up in a table; any other value gives NaN."""
    return np.array([table[int(code)] if 0 <= code < len(table) else np.nan for code in codes])


@compiled
def _plausible(mjd: Floats, first: float, last: float) -> Floats:
    return np.where((mjd >= first) & (mjd <= last), mjd, np.nan)


def build(
    fields: Fields,
    survey: str,
    object_id: str,
    points: tuple[Floats, Floats, Floats, Floats, Bools],
    *,
    withdrawn: frozenset[Epoch] = frozenset(),
    solar_system: bool = False,
) -> Alert:
    mjd, wavelength, flux, err, detected = points
    triggers = (fields.points[GROUP] == TRIGGER).nonzero()[0]
    if len(triggers) != 1 or math.isnan(fields.number(ALERT)):
        raise Unreadable("the packet lacks its triggering detection, or that detection's id")
    trigger = triggers[0]
    skipped = "solar_system" if solar_system else None if object_id else "no_object_id"
    if not skipped and not MJD_RANGE[0] <= mjd[trigger] <= MJD_RANGE[1]:
        raise Unreadable(f"the alert's MJD, {mjd[trigger]:g}, is outside the years 1900 to 2100")
    plausible = _plausible(mjd, *MJD_RANGE)
    curve, n_dropped = LightCurve.counting_drops(plausible, wavelength, flux, err, detected)
    ra, dec = fields.number(RA), fields.number(DEC)
    placed = abs(ra) <= 360 and abs(dec) <= 90
    return Alert(
        survey,
        object_id,
        fields.integer(ALERT),
        fields.integer(PACKET) or fields.integer(ALERT),
        float(mjd[trigger]),
        ra % 360 if placed else None,
        dec if placed else None,
        float(wavelength[trigger]),
        float(flux[trigger]),
        float(err[trigger]),
        curve,
        usable_redshift(fields.number(REDSHIFT)),
        withdrawn,
        n_dropped,
        skipped,
    )
