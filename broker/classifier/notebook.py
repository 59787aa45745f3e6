"""A user's own light curves, looked at closely: the fit, and the answer night by night."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.choice import Classifier, default_recipe
from broker.classifier.inputs import Inputs
from broker.classifier.offline import (
    Asked,
    answer_rows,
    check_days,
    completed,
    in_column_order,
    read_metadata,
)
from broker.classifier.questions import Question, Questions
from broker.context.record import NO_CONTEXT
from broker.context.sky import Sky
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import magnitudes_from_flux
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader
from broker.tables.plain import with_units

LONGEST_NIGHT_DAYS = 0.6  # from a night's first point to its last
LEAST_STEP_DAYS = 0.01


def by_night(
    lightcurves: TableLike | Iterable[TableLike],
    metadata: TableLike | None,
    object_id: str | int | None,
    flux_unit: str | None = None,
    redshift: float | None = None,
) -> Iterator[dict[float, Asked]]:
    """For the object that was named, or else for each: its question at the end of each night.

    A night knows only what had been measured by then. The last knows all that `classify` does.
    """
    reader = CurveReader(
        lightcurves, flux_unit=flux_unit, keeps_dates=True, object_id=object_id, redshift=redshift
    )
    contexts, default_sky = read_metadata(metadata), cache(Sky.default)
    if not (curves := list(reader)):
        raise FluxbrokerError(f"the light curves have no object {object_id or ''}".strip())
    reader.check_any_in(contexts)
    reader.warn_of_drops()
    for name, curve in curves:
        whole, facts = (
            reader.context_of(name, contexts.get(name, NO_CONTEXT)),
            reader.dated_facts(name),
        )
        ends = _night_ends(curve) or [np.nan]
        earlier = [
            Question(curve.until(end), whole.updated(facts.known_at(end))) for end in ends[:-1]
        ]
        told = [Asked(name, question) for question in (*earlier, Question(curve, whole))]
        yield dict(zip(ends, completed(told, default_sky), strict=True))


def history(
    lightcurves: TableLike | Iterable[TableLike],
    metadata: TableLike | None = None,
    *,
    object_id: str | int | None = None,
    redshift: float | None = None,
    flux_unit: str | None = None,
    model: str | Path | None = None,
    prior: Mapping[str, float] = {},
    forecast: float | None = None,
) -> pd.DataFrame:
    """Return what `classify` would have said at the end of each night, from the first detection.

    The arguments and columns are those of `classify`. `object_id` chooses one object, and the
    column `mjd` is the time of the night's last point. A night has the best real-bogus score so
    far, and a score that is given for the whole object counts only on the last.
    """
    check_days(forecast)
    classifier, frames = Classifier(model, prior=prior, forecasts=forecast is not None), []
    for nights in by_night(lightcurves, metadata, object_id, flux_unit, redshift):
        frames.append(
            answer_rows(classifier, [*nights.values()], forecast).assign(mjd=list(nights))
        )
    answers = pd.concat(frames, ignore_index=True)
    result = in_column_order(answers)
    result.insert(1, "mjd", answers["mjd"])
    return with_units(result)


def _night_ends(curve: LightCurve) -> list[float]:
    first = curve.mjd[curve.detected].min(initial=np.inf)
    ends: list[float] = []
    start = -np.inf
    for mjd in curve.mjd[curve.mjd >= first].tolist() or curve.mjd[-1:].tolist():
        if mjd > start + LONGEST_NIGHT_DAYS:
            start = mjd
            ends.append(mjd)
        ends[-1] = mjd
    return ends


def fit(
    lightcurves: TableLike | Iterable[TableLike],
    *,
    object_id: str | int | None = None,
    flux_unit: str | None = None,
    step_days: float = 1.0,
) -> pd.DataFrame:
    """Return each object's fitted light curve in each of its bands, every `step_days`.

    The fit covers the points around the main peak. Fluxes are in nJy with 1σ errors, and are not
    corrected for dust. Magnitudes are AB. An object without a detection has no rows.
    The other arguments are those of `history`.
    """
    if not step_days >= LEAST_STEP_DAYS:
        raise FluxbrokerError(f"step_days must be at least {LEAST_STEP_DAYS}")
    recipe, reader = default_recipe(), CurveReader(lightcurves, flux_unit=flux_unit)
    frames = []
    for name, curve in reader:
        if object_id is None or name == str(object_id):
            inputs = recipe.prepare(Questions.of([Question(curve)]))[0]
            if isinstance(inputs, Inputs):
                start, stop = inputs.origin_mjd + np.array(recipe.window_days)
                near = inputs.used[(inputs.used.mjd >= start) & (inputs.used.mjd <= stop)]
                times = np.arange(near.mjd[0], near.mjd[-1] + step_days / 2, step_days)
                frames.append(_fitted(name, inputs, times, np.unique(near.wavelength_aa)))
    reader.warn_of_drops()
    if not frames:
        which = "no object" if object_id is None else f"no object {object_id}"
        raise FluxbrokerError(f"the light curves have {which} with a detection to fit")
    return with_units(pd.concat(frames, ignore_index=True))


def _fitted(name: str, inputs: Inputs, times: Floats, bands_aa: Floats) -> pd.DataFrame:
    flux, err = (values.T.ravel() for values in inputs.fit.mean_and_std(times, bands_aa))
    mag, mag_err = magnitudes_from_flux(np.where(flux > err, flux, np.nan), err)
    return pd.DataFrame(
        {
            "object_id": name,
            "mjd": np.tile(times, len(bands_aa)),
            "band": np.repeat([*map(band_name, bands_aa.tolist())], len(times)),
            "flux": flux,
            "flux_err": err,
            "mag": mag,
            "mag_err": mag_err,
        }
    )
