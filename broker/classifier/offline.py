"""Classify tables of light curves, from the command line or from Python."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.base.parallel import in_groups, ordered_map
from broker.base.records import columns_of
from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.classes import in_usual_order
from broker.classifier.forecast import DAYS, Forecast
from broker.classifier.provenance import Provenance
from broker.classifier.questions import Question, Questions
from broker.classifier.tree import Tree
from broker.context.record import NO_CONTEXT, Context
from broker.context.sky import NO_CATALOGS, Sky
from broker.photometry.curve import LightCurve
from broker.photometry.summary import peak_magnitudes
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_contexts

CHUNK_OBJECTS = 500
_FIRST_COLUMNS = ["object_id", "status", "top_class"]
_LAST_COLUMNS = {
    "model": object,
    "redshift": float,
    "redshift_source": object,
    "n_points": int,
    "peak_magnitude": float,
    "other_kind": object,
    "reason": object,
}
_FORECAST_COLUMNS = {
    "forecast_band": object,
    "forecast_mag": float,
    "forecast_mag_err": float,
    "peak_mjd": float,
    "peak_mjd_err": float,
}
_REDSHIFT_COLUMNS = {"redshift_err": float, "redshift_kind": object, "redshift_set_aside": object}
_ESTIMATE_COLUMNS = {  # as `Answer` names them
    "z_estimate": float,
    "z_estimate_err": float,
    "absolute_magnitude": float,
    "absolute_magnitude_err": float,
    "absolute_magnitude_basis": object,
    "unusual": float,
}
_OF_THE_ANSWER = ("top_class", "model", "other_kind", "reason", *_ESTIMATE_COLUMNS)
_OF_THE_CONTEXT = ("redshift", "redshift_source", *_REDSHIFT_COLUMNS)


class Asked(NamedTuple):
    object_id: str
    question: Question
    catalogs: str = NO_CATALOGS  # those that its context has been matched with


def classify(
    lightcurves: TableLike | Iterable[TableLike],
    metadata: TableLike | None = None,
    *,
    redshift: float | None = None,
    flux_unit: str | None = None,
    model: str | Path | None = None,
    engine: str = "compiled",
    prior: Mapping[str, float] = {},
    forecast: float | None = None,
    workers: int = 1,
    on_progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Classify light curves, and return a row for each object.

    Points with a missing value or in an unknown band are left out, with a warning that counts them.

    Args:
        lightcurves: Files, folders, DataFrames, astropy Tables, dicts of arrays or a broker's
            parsed reply, in any known format.
        metadata: A table with `object_id` and facts such as `ra`, `dec` and `redshift`.
        redshift: The spectroscopic redshift, if there is only one light curve.
        flux_unit: For tables that state none: "nJy", "uJy", "mJy", "Jy" or, say, "zp=27.5".
        model: A model's name or folder. By default, each light curve's depth chooses it.
        engine: The solver of the Gaussian process: "compiled", or "gpflow" for checking.
        prior: How common each class is, in relative numbers. The default is the model's own mix.
        forecast: Days, from 0 to 10. A likely transient then gets the date of its peak, and its
            magnitude that long after its last point, in the band of its latest detection.
        workers: How many processes to use.
        on_progress: It is called with the number of objects done so far, and the total.

    Returns:
        The table that `fluxbroker classify` writes, with `object_id` as text. Its `attrs["read"]`
            says how each input was understood.
    """
    check_days(forecast)
    classifier = Classifier(model, engine, prior, forecasts=forecast is not None)
    contexts = read_metadata(metadata)
    workers = workers if engine == "compiled" else 1  # TensorFlow does not survive a fork
    reader = CurveReader(lightcurves, workers=workers, flux_unit=flux_unit, redshift=redshift)
    chunks = in_groups(questions_in(reader, contexts, reader), CHUNK_OBJECTS)
    frames, done = [], 0
    for frame in ordered_map(partial(answer_rows, classifier, days=forecast), chunks, workers):
        frames.append(frame)
        done += len(frame)
        if on_progress:
            on_progress(done, reader.n_objects)
    if not frames:
        shares = _share_cells(classifier.default.card.tree, [])
        columns = [*_FIRST_COLUMNS, *shares, *_last_columns(forecast), *Provenance._fields]
        return in_column_order(pd.DataFrame(columns=columns))
    result = in_column_order(pd.concat(frames, ignore_index=True))
    reader.warn_of_drops()
    result.attrs["read"] = reader.description
    return result


def check_days(days: float | None) -> None:
    is_number = isinstance(days, Real) and not isinstance(days, bool)
    if days is not None and not (is_number and DAYS[0] <= days <= DAYS[-1]):
        raise FluxbrokerError(
            f"a forecast is for {DAYS[0]:g} to {DAYS[-1]:g} days after the last point, not {days!r}"
        )


def _last_columns(days: float | None) -> dict[str, type]:
    forecast = {} if days is None else _FORECAST_COLUMNS
    return _LAST_COLUMNS | forecast | _REDSHIFT_COLUMNS | _ESTIMATE_COLUMNS


def read_metadata(metadata: TableLike | None) -> Mapping[str, Context]:
    return {} if metadata is None else read_contexts(metadata)


def in_column_order(result: pd.DataFrame) -> pd.DataFrame:
    classes = in_usual_order(
        name.removeprefix("p_") for name in result.columns if name.startswith("p_")
    )
    last = [name for name in _last_columns(days=0.0) if name in result]
    kinds = [name for name in result.columns if name.startswith("kind_")]
    odds = [f"p_{name}" for name in classes]
    return result[[*_FIRST_COLUMNS, *odds, *last, *kinds, *Provenance._fields]]


def questions_in(
    reader: CurveReader, contexts: Mapping[str, Context], curves: Iterable[tuple[str, LightCurve]]
) -> Iterator[Asked]:
    """For some of a reader's curves, with dust and matches."""
    default_sky = cache(Sky.default)
    for number, chunk in enumerate(in_groups(curves, CHUNK_OBJECTS)):
        if number == 0:
            reader.check_any_in(contexts)
        told = [
            Asked(name, Question(curve, reader.context_of(name, contexts.get(name, NO_CONTEXT))))
            for name, curve in chunk
        ]
        yield from completed(told, default_sky)


def completed(told: list[Asked], default_sky: Callable[[], Sky]) -> Iterator[Asked]:
    """With dust and matches. The catalogues are fetched only if a position needs them."""
    curves, contexts = [a.question.curve for a in told], [a.question.context for a in told]
    sky = default_sky() if any(context.real_position for context in contexts) else Sky()
    for asked, context in zip(told, sky.complete_all(contexts, curves=curves), strict=True):
        yield Asked(
            asked.object_id, Question(asked.question.curve, context), sky.catalogs_for(context)
        )


def _share_cells(tree: Tree, answers: Sequence[Answer]) -> dict[str, list[float]]:
    classes, kinds = [a.probabilities or {} for a in answers], [a.kinds for a in answers]
    return {
        **{f"p_{name}": [own.get(name, math.nan) for own in classes] for name in tree.class_names},
        **{f"kind_{name}": [own.get(name, math.nan) for own in kinds] for name in tree.kind_names},
    }


def _forecast_cells(forecast: Forecast | None, days: float) -> dict[str, object]:
    if forecast is None or (estimate := forecast.after(days)) is None:
        return dict.fromkeys(_FORECAST_COLUMNS)
    return {
        "forecast_band": forecast.band,
        "forecast_mag": estimate.value,
        "forecast_mag_err": estimate.error,
        "peak_mjd": forecast.peak_mjd,
        "peak_mjd_err": forecast.peak_mjd_error,
    }


def answer_rows(
    classifier: Classifier, chunk: list[Asked], days: float | None = None
) -> pd.DataFrame:
    """The table's rows for some objects, with the forecast for that many days on, if given."""
    batch = Questions.of([asked.question for asked in chunk])
    answers = classifier.answer(batch)
    provenances = [
        classifier.model_of(answer).provenance(asked.catalogs)
        for answer, asked in zip(answers, chunk, strict=True)
    ]
    columns = {
        "object_id": [asked.object_id for asked in chunk],
        "status": [answer.status.value for answer in answers],
        "n_points": batch.curves.count(~batch.curves.points.flagged),
        "peak_magnitude": peak_magnitudes(batch.cleaned.curves),
        **_share_cells(classifier.default.card.tree, answers),
        **columns_of(answers, *_OF_THE_ANSWER),
        **columns_of(batch.contexts, *_OF_THE_CONTEXT),
        **dict(zip(Provenance._fields, zip(*provenances, strict=True), strict=True)),
    }
    if days is not None:
        forecasts = [_forecast_cells(answer.forecast, days) for answer in answers]
        columns |= {name: [cells[name] for cells in forecasts] for name in _FORECAST_COLUMNS}
    types = {"top_class": object, **_last_columns(days)}
    return pd.DataFrame(
        {name: pd.Series(own, dtype=types.get(name)) for name, own in columns.items()}
    )
