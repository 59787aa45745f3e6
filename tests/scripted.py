"""A pipeline whose answers are scripted, so that tests of kinds and estimates need no model's."""

import zlib
from dataclasses import replace

from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from tests.support import alerts_of, curve_of, store


def said(other, kinds, forecast_as, z, unusual, place):
    return {
        "probabilities": {"Ia": 1 - other, "other": other},
        "supernova_probability": 1 - other,
        "kinds": kinds,
        "other_kind": max(kinds, key=kinds.get) if other > 0.5 else None,
        "forecast_as": forecast_as,
        "z_estimate": z,
        "z_estimate_err": z / 10,
        "unusual": unusual,
        "embedding": (place, *[0.25] * 15),
        "embedding_version": "one",
    }


SCRIPT = {
    "near": said(0.1, {"TDE": 3e-9, "star": 0.1}, "supernova", 0.02, 0.1, 0.0),
    "far": said(0.2, {"TDE": 0.15, "star": 0.05}, "supernova", 0.5, 0.85, 1.0),
    "flare": said(0.95, {"TDE": 0.9, "star": 0.05}, "TDE", 0.1, 0.6, 2.5),
    "star": said(0.99, {"TDE": 2e-9, "star": 0.69, "nova": 0.3}, None, 0.01, 0.95, 9.0),
    # As from a user's own model, with a class that is a kind of the default's.
    "own": {
        "probabilities": {"Ia": 0.6, "tde": 0.4},
        "supernova_probability": 0.6,
        "kinds": {},
        "forecast_as": "supernova",
        **dict.fromkeys(("z_estimate", "z_estimate_err", "unusual", "other_kind")),
        **dict.fromkeys(("embedding", "embedding_version")),
    },
}


def scripted(postgres, script=SCRIPT, **settings):
    """An object's `host_name` picks its answer."""
    pipeline = Pipeline(Settings(database_url=postgres.new_database(), **settings), create=True)
    model = pipeline.classifier.default
    answer = model.answer
    model.answer = lambda batch: [
        replace(own, **script[context.host_name])
        for own, context in zip(answer(batch), batch.contexts, strict=True)
    ]
    return pipeline


def add(pipeline, name, like=None, **facts):
    """By default at a place of its own, which is up in March."""
    place = {"ra": 150 + zlib.crc32(name.encode()) % 10_000 / 500, "dec": -20.0}
    store(pipeline, alerts_of(curve_of(8), name, host_name=like or name, **place | facts)[-1:])
