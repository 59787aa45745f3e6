"""The few facts about a light curve that lists are filtered and sorted by."""

import math
from dataclasses import dataclass

import numpy as np

from broker.base.arrays import Bools, Floats, Ints
from broker.base.jit import compiled, nogil
from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean_all
from broker.photometry.curve import Columns, LightCurve
from broker.photometry.curves import Curves, points_between
from broker.photometry.explosion import earliest_explosion
from broker.photometry.onset import Onset, onset_times
from broker.photometry.trend import rise_rate
from broker.photometry.units import magnitude_of

G_BANDS_AA, R_BANDS_AA = (4_500.0, 5_000.0), (6_100.0, 6_500.0)
COLOUR_PAIR_DAYS = 3.0  # between its two detections
COLOUR_RECENT_DAYS = 10.0  # before the latest detection


@dataclass(frozen=True)
class Summary(Onset):
    n_nights: int = 0  # with a detection
    exploded_after_mjd: float | None = None  # if it rose as a supernova does
    first_mjd: float | None = None  # this and the next are of detections
    last_mjd: float | None = None
    band: str | None = None  # this and the rest are of the latest detection, after cleaning
    magnitude: float | None = None  # None if the flux is negative, as measured or as cleaned
    trend: str | None = None  # from a fit of the recent points in all bands; None if unclear
    rise_rate: float | None = None  # of that trend, in magnitudes a day; negative if fading
    colour: float | None = None  # g − r, as measured

    @classmethod
    def of(cls, curve: LightCurve) -> "Summary":
        curves = Curves.of([curve])
        return summaries(curves, clean_all(curves).curves)[0]


def summaries(curves: Curves, cleaned: Curves) -> list[Summary]:
    points = curves.points
    table = _summarise(
        points.columns, points.flagged, curves.starts, cleaned.points.columns, cleaned.starts
    )
    counts = curves.count(points.detected).tolist()
    cells = table.astype(object)
    cells[np.isnan(table)] = None
    rows = cells.tolist()
    return [_summary(n, *row) if n else Summary() for n, row in zip(counts, rows, strict=True)]


def _summary(
    n_detections: int,
    first_light_mjd: float,
    non_detection_mjd: float | None,
    first_mjd: float,
    last_mjd: float,
    band_aa: float | None,
    flux_njy: float,
    rate: float | None,
    colour: float | None,
    n_nights: float,
    exploded_after_mjd: float | None,
) -> Summary:
    return Summary(
        n_detections=n_detections,
        first_light_mjd=first_light_mjd,
        non_detection_mjd=non_detection_mjd,
        first_mjd=first_mjd,
        last_mjd=last_mjd,
        band=None if band_aa is None else band_name(band_aa),
        magnitude=magnitude_of(flux_njy),
        trend=None if rate is None else "rising" if rate > 0 else "fading",
        rise_rate=rate,
        colour=colour,
        n_nights=int(n_nights),
        exploded_after_mjd=exploded_after_mjd,
    )


@nogil
def _summarise(
    measured: Columns, flags: Bools, starts: Ints, cleaned: Columns, cleaned_starts: Ints
) -> Floats:
    """A row of `_summary`'s arguments for each curve that has a detection."""
    table = np.full((len(starts) - 1, 10), np.nan)
    for row in range(len(table)):
        mjd, wavelength, flux, err, detected = points_between(measured, starts, row)
        flagged, seen = flags[starts[row] : starts[row + 1]], np.flatnonzero(detected)
        if not len(seen):
            continue
        table[row, 0], table[row, 1] = onset_times(mjd, flux, err, detected, flagged)
        table[row, 2], table[row, 3] = mjd[seen[0]], mjd[seen[-1]]
        sound = points_between(cleaned, cleaned_starts, row)
        table[row, 8], table[row, 9] = (
            _n_nights(mjd, seen),
            earliest_explosion(sound, table[row, 0]),
        )
        if ends_below_template(flux, detected, flagged):  # cleaning may have left that point out
            latest = wavelength[np.flatnonzero(detected & ~flagged)[-1]], 0.0, math.nan, math.nan
        else:
            latest = _latest(sound)
        table[row, 4], table[row, 5], table[row, 6], table[row, 7] = latest
    return table


@compiled
def _n_nights(mjd: Floats, seen: Ints) -> int:
    """A site's nights are whole days apart, give or take under half a day."""
    count, latest = 0, -1
    for point in seen:
        night = math.floor(mjd[point] - mjd[seen[0]] + 0.5)
        count, latest = count + (night > latest), night
    return count


@compiled
def ends_below_template(flux: Floats, detected: Bools, flagged: Bools) -> bool:
    """Whether the latest sound detection is negative. Cleaning may lift it, but only by a guess."""
    for i in range(len(flux) - 1, -1, -1):
        if detected[i] and not flagged[i]:
            return bool(flux[i] < 0)
    return False


@compiled
def _latest(points: Columns) -> tuple[float, float, float, float]:
    """The last detection's wavelength, its flux if it shines, the rise rate, and the colour."""
    mjd, wavelength, flux, err, detected = points
    last = len(mjd) - 1
    while last >= 0 and not detected[last]:
        last -= 1
    if last < 0 or flux[last] <= 0:
        return math.nan if last < 0 else wavelength[last], 0.0, math.nan, math.nan
    rate = rise_rate(mjd, wavelength, flux, err, detected, last)
    return wavelength[last], flux[last], rate, _colour(mjd, wavelength, flux, detected, last)


@compiled
def _colour(mjd: Floats, wavelength: Floats, flux: Floats, detected: Bools, last: int) -> float:
    """From the latest pair of detections that are close enough in time."""
    g = r = -1
    for i in range(last, -1, -1):
        if mjd[i] < mjd[last] - COLOUR_RECENT_DAYS:
            break
        if detected[i] and flux[i] > 0:
            g = i if G_BANDS_AA[0] < wavelength[i] < G_BANDS_AA[1] else g
            r = i if R_BANDS_AA[0] < wavelength[i] < R_BANDS_AA[1] else r
            if g >= 0 and r >= 0 and abs(mjd[g] - mjd[r]) <= COLOUR_PAIR_DAYS:
                return 2.5 * math.log10(flux[r] / flux[g])
    return math.nan


def peak_magnitudes(cleaned: Curves) -> list[float | None]:
    """Of each curve's brightest detection, in whichever band, and not corrected for dust."""
    flux = cleaned.points.flux_njy
    places = cleaned.argmax(flux, among=cleaned.points.detected).tolist()
    return [None if place < 0 else magnitude_of(float(flux[place])) for place in places]
