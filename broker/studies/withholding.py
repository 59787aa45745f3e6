"""How an answer changes without each night, band and group of facts: ask again, and compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats, Ints
from broker.classifier.answer import Answer
from broker.classifier.choice import Classifier
from broker.classifier.questions import Question, Questions
from broker.context.record import FACTS, REDSHIFT_FACTS, TEMPLATE_FACTS
from broker.photometry.bands import band_name
from broker.photometry.times import NIGHT_DAYS

# These bound the time. Beyond them, neighbouring nights are withheld together.
MOST_NIGHTS, FEWEST_NIGHTS, MOST_POINTS = 150, 12, 200_000
QUIET_DAYS = 30.0  # nights further than this from any detection are always withheld together
MOST_BANDS = 12  # those with the most points
LEAST_PROBABILITY = 1e-15  # so that log-odds are finite

_NAMED_GROUPS = {
    "Host and redshift": (
        *REDSHIFT_FACTS,
        *("redshift_set_aside", "host_name", "host_arcsec", "sherlock_class"),
    ),
    "Dust": ("mwebv",),
    "Quality": ("real_bogus", "extendedness", "motion_arcsec", "asteroid_arcsec"),
    "The place and its past": (
        *("nearest_arcsec", "nearest_g_mag", "nearest_r_mag", "nearest_i_mag"),
        *("star_score", "legacy_star_score", "template_flux_njy", *TEMPLATE_FACTS.values()),
        *("first_seen_mjd", "n_times_seen"),
    ),
    "Gaia": ("parallax_mas", "parallax_err_mas"),
    "Catalogues": ("known_kind", "known_as"),
    "Position": ("ra", "dec"),
}
_UNREAD = ("tns_name", "tns_type", "simulated")
_GROUPED = {*_UNREAD, *(name for names in _NAMED_GROUPS.values() for name in names)}
GROUPS = _NAMED_GROUPS | {"Other facts": tuple(name for name in FACTS if name not in _GROUPED)}


class Stretch(NamedTuple):
    """Nights in a row, by their numbers."""

    first: int
    stop: int


def _log_odds(probabilities: Mapping[str, float], name: str) -> float:
    """The rest are summed, since 1 − p has no digits left where an answer is sure."""
    rest = sum(share for other, share in probabilities.items() if other != name)
    return float(np.log(max(probabilities[name], LEAST_PROBABILITY) / max(rest, LEAST_PROBABILITY)))


def night_numbers(mjd: Floats) -> Ints:
    """For each of a curve's points, the number of its night, from 0."""
    starts = [0]
    while (start := int(np.searchsorted(mjd, mjd[starts[-1]] + NIGHT_DAYS))) < len(mjd):
        starts.append(start)
    return np.searchsorted(starts, np.arange(len(mjd)), side="right") - 1


@dataclass(frozen=True)
class Withholding:
    """Each of its tables has what is left of the answer without one thing.

    That is the `probability` of the answer's class, the new `top_class` and its `top_probability`,
    and the `effect`: by how much the class's log-odds fall. Where too little is left for an answer,
    the first three are empty, and the class is taken to be back at its prior.
    """

    classifier: Classifier
    question: Question  # with no flagged points
    answer: Answer  # a classified one

    @cached_property
    def night_of(self) -> Ints:
        return night_numbers(self.question.curve.mjd)

    @property
    def n_nights(self) -> int:
        return int(self.night_of[-1]) + 1

    @property
    def most_tries(self) -> int:
        return int(np.clip(MOST_POINTS // len(self.question.curve), FEWEST_NIGHTS, MOST_NIGHTS))

    def points_in(self, stretch: Stretch) -> Bools:
        return (self.night_of >= stretch.first) & (self.night_of < stretch.stop)

    def without_points(self, withheld: Sequence[Bools]) -> pd.DataFrame:
        curve, context = self.question
        return self._asked([Question(curve[~one], context) for one in withheld])

    def without_stretches(self, stretches: Sequence[Stretch]) -> pd.DataFrame:
        withheld, mjd = list(map(self.points_in, stretches)), self.question.curve.mjd
        spans = {
            "first_mjd": [mjd[one][0] for one in withheld],
            "last_mjd": [mjd[one][-1] for one in withheld],
            "n_nights": [one.stop - one.first for one in stretches],
        }
        return pd.DataFrame(spans).join(self.without_points(withheld))

    @cached_property
    def starts(self) -> list[int]:
        """The first night of each part that is withheld on its own."""
        curve = self.question.curve
        seen = curve.mjd[curve.detected]
        mjd = curve.mjd[np.diff(self.night_of, prepend=-1) > 0]
        earliest, latest = (np.searchsorted(seen, mjd + days) for days in (-QUIET_DAYS, QUIET_DAYS))
        is_near = latest > earliest
        nights_each = -(-is_near.sum() // self.most_tries)
        parts = np.where(is_near, (is_near.cumsum() - 1) // nights_each, -1)
        return list(np.flatnonzero(np.diff(parts, prepend=-2)).tolist())

    def nights(self) -> pd.DataFrame:
        ends = pairwise([*self.starts, self.n_nights])
        return self.without_stretches([Stretch(*pair) for pair in ends])

    def bands(self, among: Bools | bool = True) -> pd.DataFrame:
        """Without each band's points, or only without those of them that are marked."""
        wavelengths = self.question.curve.wavelength_aa
        own, sizes = np.unique(
            wavelengths[np.ones(len(wavelengths), bool) & among], return_counts=True
        )
        bands = np.sort(own[np.argsort(-sizes, kind="stable")[:MOST_BANDS]])
        without = self.without_points([among & (wavelengths == band) for band in bands])
        return pd.DataFrame({"band": map(band_name, bands.tolist())}).join(without)

    def facts(self) -> pd.DataFrame:
        """For each group of which something is known."""
        curve, context = self.question
        groups = {name: own for name, own in GROUPS.items() if context.known.keys() & own}
        lacking = [Question(curve, context.updated(dict.fromkeys(own))) for own in groups.values()]
        return pd.DataFrame({"group": list(groups)}, dtype=str).join(self._asked(lacking))

    def weightiest_stretch(self) -> tuple[Stretch, pd.Series]:
        """The nights in a row whose loss most weakens the answer, with their row of the table.

        Nights back each other up, so one alone seldom matters. A stretch has a quarter as many
        nights as have detections.
        """
        seen = np.unique(self.night_of[self.question.curve.detected])
        length = -(-len(seen) // 4)
        starts = np.unique(np.minimum([*self.starts, self.n_nights], self.n_nights - length))
        stretches = [Stretch(start, start + length) for start in starts.tolist()]
        table = self.without_stretches(stretches)
        best = int(table["effect"].to_numpy().argmax())
        return stretches[best], table.iloc[best]

    def _asked(self, questions: Sequence[Question]) -> pd.DataFrame:
        answers = self.classifier.answer(Questions.of(questions)) if questions else []
        name = str(self.answer.top_class)
        odds = np.array([(one.probabilities or {}).get(name, np.nan) for one in answers])
        prior = self.classifier.model_of(self.answer).card.prior
        before, *after = (
            _log_odds(one.probabilities or prior, name) for one in (self.answer, *answers)
        )
        return pd.DataFrame(
            {
                "probability": odds,
                "top_class": pd.Series([one.top_class for one in answers], dtype=object),
                "top_probability": np.array([one.top_probability for one in answers], float),
                "effect": before - np.array(after, float),
            }
        )
