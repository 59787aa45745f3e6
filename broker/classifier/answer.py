"""What a model says of one light curve."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    CLASSIFIED = "classified"
    TOO_FEW_DETECTIONS = "too_few_detections"
    TOO_FEW_BANDS = "too_few_bands"
    TOO_MANY_BANDS = "too_many_bands"
    TOO_SHORT = "too_short"
    NO_POSITIVE_FLUX = "no_positive_flux"


@dataclass(frozen=True)
class Answer:
    model: str
    model_version: str
    status: Status
    probabilities: dict[str, float] | None = None  # None unless classified
    n_points_used: int = 0
    redshift: float | None = None  # the one that the network was given
    other_kind: str | None = None  # if the top class is `other`: star, AGN, TDE or artefact
    reason: str | None = None  # in words, if the context has ruled a supernova out

    @property
    def top_class(self) -> str | None:
        odds = self.probabilities
        return max(odds, key=odds.__getitem__) if odds else None

    @property
    def top_probability(self) -> float | None:
        return max(self.probabilities.values()) if self.probabilities else None
