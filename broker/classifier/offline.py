"""Classify tables of light curves, from the command line or from Python."""

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.base.parallel import ordered_map
from broker.classifier.choice import Classifier
from broker.classifier.classes import in_usual_order
from broker.classifier.model import Question
from broker.context.record import NO_CONTEXT, PLASTICC_FACTS, Context
from broker.context.sky import Sky
from broker.photometry.summary import peak_magnitude
from broker.tables.delimited import Table
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_contexts

CHUNK_OBJECTS = 100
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

Chunk = dict[str, Question]  # by object id
TableLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def _table(value: TableLike) -> Table:
    return value if isinstance(value, pd.DataFrame) else Path(value)


def classify(
    lightcurves: TableLike,
    metadata: TableLike | None = None,
    *,
    model: str | Path | None = None,
    engine: str = "compiled",
    prior: Mapping[str, float] = {},
    workers: int = 1,
    on_progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """One row per object: `object_id` as text, `status`, `top_class`, `p_Ia` and so on, then more.

    The tables are DataFrames or CSV files, as docs/astronomers.md describes them. Points with a
    missing value are left out, with a warning that counts them.
    """
    classifier = Classifier(model, engine, prior)
    contexts: Mapping[str, Context] = {} if metadata is None else read_contexts(_table(metadata))
    workers = workers if engine == "compiled" else 1  # TensorFlow does not survive a fork
    reader = CurveReader([_table(lightcurves)], workers=workers)
    frames, done = [], 0
    for frame in ordered_map(partial(_answer, classifier), _chunks(reader, contexts), workers):
        frames.append(frame)
        done += len(frame)
        if on_progress:
            on_progress(done, reader.n_objects)
    if not frames:
        columns = [f"p_{name}" for name in classifier.default.classes]
        return pd.DataFrame(columns=[*_FIRST_COLUMNS, *columns, *_LAST_COLUMNS])
    result = pd.concat(frames, ignore_index=True)
    if contexts and not any(name in contexts for name in result["object_id"]):
        raise FluxbrokerError("the metadata has none of the light curves' object ids")
    if reader.n_dropped:
        warnings.warn(
            f"left out {reader.n_dropped:,} points with a missing or impossible value", stacklevel=2
        )
    classes = in_usual_order(
        name.removeprefix("p_") for name in result.columns if name.startswith("p_")
    )
    return result[[*_FIRST_COLUMNS, *(f"p_{name}" for name in classes), *_LAST_COLUMNS]]


def _chunks(reader: CurveReader, contexts: Mapping[str, Context]) -> Iterator[Chunk]:
    """With dust and matches. The catalogues are fetched only if a position needs them."""
    curves, default_sky = iter(reader), cache(Sky.default)
    while chunk := dict(itertools.islice(curves, CHUNK_OBJECTS)):
        told = [contexts.get(name, NO_CONTEXT) for name in chunk]
        if reader.has_plasticc:
            told = [c if c.simulated is False else c.updated(PLASTICC_FACTS) for c in told]
        if any(context.real_position for context in told):
            told = default_sky().complete_all(told)
        yield dict(zip(chunk, map(Question, chunk.values(), told), strict=True))


def _answer(classifier: Classifier, chunk: Chunk) -> pd.DataFrame:
    rows = []
    answers = classifier.classify_all(list(chunk.values()))
    for (name, question), answer in zip(chunk.items(), answers, strict=True):
        odds = answer.probabilities or dict.fromkeys(
            classifier.model_for(question.curve).classes, math.nan
        )
        rows.append(
            {
                "object_id": name,
                "status": answer.status.value,
                "top_class": answer.top_class,
                **{f"p_{class_name}": p for class_name, p in odds.items()},
                "model": answer.model,
                "redshift": question.context.redshift,
                "redshift_source": question.context.redshift_source,
                "n_points": len(question.curve),
                "peak_magnitude": peak_magnitude(question.curve),
                "other_kind": answer.other_kind,
                "reason": answer.reason,
            }
        )
    return pd.DataFrame(rows).astype({"top_class": object, **_LAST_COLUMNS})
