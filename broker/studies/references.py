"""What real objects with spectra say of a model's answers. Training writes it beside the model.

For each span of ages, it has the embeddings of the training supernovae, and for each class the
probability below which that class is ruled out. It holds for one version of each model.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from broker.base import resources
from broker.base.arrays import Array, Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer
from broker.classifier.classes import DEFAULT_MODEL
from broker.classifier.model import model_folder
from broker.classifier.tree import Tree
from broker.photometry.curve import LightCurve

FILE_NAME = "references.npz"
COVERAGE = 0.9
POSSIBLE = 0.1  # a class as probable as this is never ruled out, whatever its threshold
AGE_EDGES_DAYS = (1.0, 4.0, 9.0, 18.0, 36.0, 72.0)  # between the spans
N_SIMILAR = 5


def has_brightened(curve: LightCurve) -> bool:
    """The reference supernovae all have. One that lies in the template only ever dims."""
    return bool((curve.unflagged().detections().flux_njy > 0).any())


def age_days(curve: LightCurve) -> float:
    """From the first sound detection to the last point."""
    sound = curve.unflagged()
    return float(sound.mjd[-1] - sound.mjd[sound.detected][0])


def age_span(days: float | Floats) -> Array:
    return np.asarray(np.searchsorted(AGE_EDGES_DAYS, days, side="right"))


def broad_probabilities(answer: Answer, tree: Tree) -> dict[str, float]:
    """For the classes as observers name them, each with its subtypes."""
    odds = answer.probabilities or {}
    return {
        one.name: sum(odds[name] for name in (one.name, *tree.subtypes_of(one.name)))
        for one in tree.classes
        if not one.subtype_of
    }


@dataclass(frozen=True)
class References:
    versions: Array  # of the models, under their own priors
    classes: Array
    thresholds: Floats  # by version, span of ages and class
    names: Array
    types: Array
    redshifts: Floats
    embeddings: Array  # by span of ages and supernova; NaN where it was not seen at that age

    @classmethod
    def beside(cls, model: str | Path | None) -> list[Self]:
        """Those that may be a model's. They lie with its network, wherever that is shared from."""
        folder = model_folder(model or DEFAULT_MODEL).resolve()
        homes = folder, folder.parent / DEFAULT_MODEL, resources.MODELS.resolve() / DEFAULT_MODEL
        paths = (home / FILE_NAME for home in dict.fromkeys(homes))
        return [cls.read(path) for path in paths if path.is_file()]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as arrays:
                return cls(**{field.name: arrays[field.name] for field in fields(cls)})
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise FluxbrokerError(f"cannot read {path}: {error}") from None

    def write(self, path: Path) -> None:
        np.savez_compressed(path, **vars(self))

    def not_ruled_out(self, answer: Answer, plain: Answer, tree: Tree, days: float) -> list[str]:
        """The classes that reach their thresholds or are plainly possible, likeliest first.

        `plain` is the answer under the model's own prior, for which the thresholds were made.
        """
        row = self.thresholds[self.versions.tolist().index(plain.model_version), age_span(days)]
        least = dict(zip(self.classes.tolist(), row, strict=True))
        odds, plain_odds = broad_probabilities(answer, tree), broad_probabilities(plain, tree)
        ranked = sorted(odds, key=odds.__getitem__, reverse=True)
        return [
            name for name in ranked if odds[name] >= POSSIBLE or plain_odds[name] >= least[name]
        ]

    def similar(self, answer: Answer, days: float, own_name: str) -> pd.DataFrame:
        """The supernovae that were most like this at its age, apart from itself."""
        apart = self.embeddings[age_span(days)].astype(np.float32) - np.array(answer.embedding)
        table = pd.DataFrame(
            {
                "name": self.names,
                "type": self.types,
                "redshift": self.redshifts,
                "dissimilarity": np.linalg.norm(apart, axis=1),
            }
        )
        others = table[table["name"].str.lower() != own_name.lower()]
        nearest = others.dropna(subset="dissimilarity").nsmallest(N_SIMILAR, "dissimilarity")
        return nearest.reset_index(drop=True)
