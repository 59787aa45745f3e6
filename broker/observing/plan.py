"""A night's targets, as a record and as a table."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from broker.classifier.classes import default_tree
from broker.classifier.provenance import Provenance
from broker.context.angles import position_text
from broker.context.site import Site
from broker.objects.facts import name_of
from broker.observing.brightness import Brightness
from broker.observing.night import Night
from broker.photometry.times import datetime_from_mjd
from broker.service.frames import matches_frame

Facts = dict[str, Any]  # as in a list

# Why a candidate is left out.
NO_POSITION, NOT_UP = "without a position", "not up"
NO_MAGNITUDE, TOO_FAINT, TYPED = "without a magnitude", "too faint", "already typed"
MARKED_JUNK, IN_A_CROWD = "marked junk", "in a crowd that suggests a bad image"
NEVER_CAME_BACK = "seen on one night only, over a week ago"


class Factors(NamedTuple):
    """Of a priority. Each is from 0 to 1."""

    chance: float
    brightness: float
    height: float
    moon: float
    phase: float


@dataclass(frozen=True)
class Target:
    facts: Facts
    brightness: Brightness
    hours: float
    best_mjd: float
    best_airmass: float
    moon_degrees: float
    factors: Factors

    @property
    def priority(self) -> float:
        return math.prod(self.factors)

    @property
    def name(self) -> str:
        return name_of(self.facts)

    @property
    def position(self) -> str:
        return position_text(self.facts["ra"], self.facts["dec"])


@dataclass(frozen=True)
class Plan:
    night: Night
    targets: list[Target]
    left_out: Counter[str]  # by why
    cut: str = ""  # which candidates were weighed, if there were too many
    ranked: str | None = None  # the class or kind by whose probability the targets were chosen
    chance_is: str = ""  # what the priority's first factor is, in words
    knows_tns: bool = True
    why_no_candidate: str = ""
    events: Sequence[str] = ()  # in words, if a sky map was searched
    brightest_too_faint: float | None = None  # the magnitude of the best that the limit kept out

    def frame(self) -> pd.DataFrame:
        rows = [_row(target, self.night.site) for target in self.targets]
        frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
        return frame.join(matches_frame(rows)) if self.events else frame

    def summary(self) -> str:
        night, site = self.night, self.night.site
        if not len(night.mjd):
            return f"On the night of {night.evening} it does not get dark there."
        dusk, dawn = map(datetime_from_mjd, night.mjd[[0, -1]].tolist())
        text = (
            f"The night of {night.evening}: dark from {dusk:%Y-%m-%d %H:%M} UTC "
            f"until {dawn:%H:%M}, Moon {night.moon_lit:.0%} lit. "
            f"To magnitude {site.limiting_magnitude:g} and airmass {site.max_airmass:g}."
        )
        if reasons := ", ".join(f"{n:,} {why}" for why, n in self.left_out.items() if n):
            text += f" Left out: {reasons}."
        if self.why_no_candidate:
            text += f" {self.why_no_candidate}"
        if any(target.brightness.basis == "measured" for target in self.targets):
            text += " That night is past: classes rest on later data too."
        if self.cut:
            text += f" Only {self.cut} were weighed."
        return " ".join([text, *self.events])

    def priority_in_words(self) -> str:
        return (
            "The priority is a rule of thumb from 0 to 1, and no probability. It multiplies five "
            f"factors: {self.chance_is}; brightness against your limit; height in the sky; "
            "distance from a bright Moon; and phase, which counts less once it is past its peak."
        )

    def warnings(self) -> list[str]:
        """What could waste the night."""
        n_simulated = sum(bool(target.facts["simulated"]) for target in self.targets)
        found = []
        if n_simulated:
            share = f"{n_simulated:,} of {len(self.targets):,}"
            found.append(f"Simulated objects, which are not in the sky: {share}.")
        if self.events and any(one.brightness.basis == "extrapolated" for one in self.targets):
            found.append(
                "A magnitude with ? assumes a supernova's slow fading. A kilonova can fade by a "
                "magnitude a day, and may be far fainter."
            )
        if n_single := sum(target.facts["n_nights"] == 1 for target in self.targets):
            found.append(
                f"Seen on one night only: {n_single:,} of {len(self.targets):,}. "
                "Check their images, since such an object can be an asteroid or an artefact."
            )
        if n_simulated < len(self.targets) and not self.knows_tns:
            found.append(
                "No TNS types are known here, so some of these may already have a spectrum. "
                "Add TNS's list with “fluxbroker catalogs add”, then run “fluxbroker reclassify”."
            )
        return found


_COLUMNS: dict[str, Any] = {
    "object_id": object,
    "survey": object,
    "priority": float,
    "position": object,
    "ra": float,
    "dec": float,
    "top_class": object,
    "top_probability": float,
    "supernova_probability": float,
    "age_days": float,
    "age_is_lower_limit": bool,
    "magnitude": float,
    "magnitude_err": float,
    "band": object,
    "magnitude_basis": object,
    "above_limit": float,
    "peak_mjd": float,
    "hours_up": float,
    "best_time_utc": object,
    "best_airmass": float,
    "moon_degrees": float,
    "redshift": float,
    "tns_name": object,
    "tns_type": object,
    "other_ids": object,
    "redshift_err": float,
    "redshift_kind": object,
    "simulated": bool,
    "mark": object,
    "team_type": object,
    "latest_note": object,
    "z_estimate": float,
    "z_estimate_err": float,
    "absolute_magnitude": float,
    "absolute_magnitude_err": float,
    "absolute_magnitude_basis": object,
    "unusual": float,
    "other_kind": object,
    **{f"kind_{name}": float for name in default_tree().kind_names},
    "model": object,
    **dict.fromkeys(Provenance._fields, object),
    "redshift_source": object,
    "redshift_set_aside": object,
    "team_redshift": float,
    "n_nights": int,
    "exploded_after_mjd": float,
    "crowd": float,
}


def _row(target: Target, site: Site) -> dict[str, Any]:
    facts, light = target.facts, target.brightness
    return facts | {
        "priority": round(target.priority, 3),
        "position": target.position,
        "age_days": round(facts["age_days"], 2),
        "magnitude": round(light.magnitude, 2),
        "magnitude_err": round(light.error, 2),
        "band": light.band,
        "magnitude_basis": light.basis,
        "above_limit": round(site.limiting_magnitude - light.magnitude, 2),
        "peak_mjd": facts["forecast"] and round(facts["forecast"]["peak_mjd"], 1),
        "hours_up": round(target.hours, 1),
        "best_time_utc": f"{datetime_from_mjd(target.best_mjd):%Y-%m-%dT%H:%M}",
        "best_airmass": round(target.best_airmass, 2),
        "moon_degrees": round(target.moon_degrees),
        "other_ids": " ".join(facts["other_ids"]),
        "simulated": bool(facts["simulated"]),
        **{f"kind_{name}": share for name, share in facts["kinds"].items()},
    }
