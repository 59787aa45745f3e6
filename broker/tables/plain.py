"""The plain table, in nJy, as it is written."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.context.record import FACTS, Context
from broker.photometry.bands import band_name
from broker.photometry.curve import NO_POINTS, LightCurve
from broker.photometry.units import DETECTION_SNR, ZERO_POINT_COLUMNS, magnitudes_from_flux
from broker.tables import export
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader
from broker.tables.parts import write_parts
from broker.tables.sources import context_path

OBJECTS_PER_WRITE = 500
UNITS = {
    "mjd": "d",
    **dict.fromkeys(("flux", "flux_err"), "nJy"),
    **dict.fromkeys(("mag", "limiting_mag"), "mag(AB)"),
    "mag_err": "mag",
    **dict.fromkeys(("ra", "dec"), "deg"),
}


class Written(NamedTuple):
    n_objects: int
    n_points: int
    n_flagged: int  # and so not written
    context: Path | None


def photometry_frame(object_id: str, curve: LightCurve) -> pd.DataFrame:
    return frame_of([(object_id, curve)])


def frame_of(curves: Iterable[tuple[str, LightCurve]]) -> pd.DataFrame:
    names, own = zip(("", NO_POINTS), *curves, strict=True)
    columns = zip(*((*curve.columns, curve.flagged) for curve in own), strict=True)
    mjd, wavelength, flux, err, detected, flagged = map(np.concatenate, columns)
    bands, codes = np.unique(wavelength, return_inverse=True)
    return pd.DataFrame(
        {
            "object_id": np.repeat(np.array(names, object), [*map(len, own)]),
            "mjd": mjd,
            "band": np.array([*map(band_name, bands.tolist())], object)[codes],
            "flux": flux,
            "flux_err": err,
            "detected": detected,
            "flagged": flagged,
            **ZERO_POINT_COLUMNS,
        }
    )


def with_magnitudes(frame: pd.DataFrame) -> pd.DataFrame:
    """A detection's magnitude, and a non-detection's 5σ depth. `attrs["units"]` has the units."""
    flux, err, detected = (frame[name].to_numpy() for name in ("flux", "flux_err", "detected"))
    mag, mag_err = magnitudes_from_flux(np.where(detected, flux, np.nan), err)
    depth, _ = magnitudes_from_flux(np.where(detected, np.nan, DETECTION_SNR * err), err)
    return with_units(frame.assign(mag=mag, mag_err=mag_err, limiting_mag=depth))


def with_units(frame: pd.DataFrame) -> pd.DataFrame:
    """A table of fluxes ends with their zero point, so that a saved copy keeps its unit."""
    if "flux" in frame:
        frame = frame.drop(columns=list(ZERO_POINT_COLUMNS), errors="ignore").assign(
            **ZERO_POINT_COLUMNS
        )
    frame.attrs["units"] = {name: unit for name, unit in UNITS.items() if name in frame}
    return frame


def context_frame(contexts: Mapping[str, Context]) -> pd.DataFrame:
    """As metadata, with the facts that any of the objects has."""
    frame = pd.DataFrame([{"object_id": name, **c.known} for name, c in contexts.items()])
    return frame.reindex(columns=["object_id", *(name for name in FACTS if name in frame)])


def with_contexts(
    curves: Mapping[str, LightCurve], contexts: Mapping[str, Context]
) -> pd.DataFrame:
    """The points with their magnitudes, and on each row what is known of its object."""
    frame, facts = with_magnitudes(frame_of(curves.items())), context_frame(contexts)
    if len(facts.columns) == 1:
        return frame
    return with_units(frame.merge(facts, how="left", on="object_id"))


def read(
    lightcurves: TableLike | Iterable[TableLike], *, flux_unit: str | None = None
) -> pd.DataFrame:
    """Files, folders or tables in any known format, as the plain table in nJy.

    `flux_unit` is for tables that state none: "nJy", "uJy", "mJy", "Jy" or, say, "zp=27.5".
    AB magnitudes follow the fluxes, and then any facts that the files gave, such as `ra`.
    `attrs["units"]` has the units, and `attrs["read"]` says how each file was taken.
    """
    reader = CurveReader(lightcurves, flux_unit=flux_unit)
    curves = dict(reader)
    reader.warn_of_drops()
    frame = with_contexts(curves, {name: reader.context_of(name) for name in curves})
    frame.attrs["read"] = reader.description
    return frame


def convert(reader: CurveReader, path: Path) -> Written:
    """Without the flagged points. The context goes in a file beside it."""
    contexts: dict[str, Context] = {}
    n_objects = n_points = n_flagged = 0

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal n_objects, n_points, n_flagged
        curves = iter(reader)
        while chunk := dict(itertools.islice(curves, OBJECTS_PER_WRITE)):
            frame = frame_of(chunk.items())
            sound = frame[~frame["flagged"]].drop(columns="flagged").astype({"detected": int})
            names = sound["object_id"].unique()
            contexts.update((n, c) for n in names if (c := reader.context_of(n)).known)
            n_objects += len(names)
            n_points += len(sound)
            n_flagged += len(frame) - len(sound)
            yield sound

    write_parts(frames(), path)
    beside = context_path(path)
    if contexts:
        export.write(context_frame(contexts), beside)
    else:
        beside.unlink(missing_ok=True)  # an earlier table's
    return Written(n_objects, n_points, n_flagged, beside if contexts else None)
