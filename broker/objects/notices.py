"""What people are told of an object that has passed a filter."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from broker.classifier.answer import HIGHLY_UNUSUAL
from broker.classifier.classes import probability_text
from broker.context.angles import position_text
from broker.objects.ages import age_in_words, as_of
from broker.objects.estimates import absolute_magnitude_text, likely_kind
from broker.objects.facts import slug
from broker.photometry.times import datetime_from_mjd

_TOLD = (
    *("top_class", "top_probability", "magnitude", "band", "ra", "dec", "mjd"),
    *("tns_name", "tns_type", "other_ids", "n_detections", "n_nights", "exploded_after_mjd"),
    *("other_kind", "kinds", "supernova_probability", "unusual", "z_estimate", "z_estimate_err"),
    *("absolute_magnitude", "absolute_magnitude_err", "absolute_magnitude_basis"),
)
BY_HAND = "(by hand)"  # in the place of a filter's name, for what a person has sent
_MARKUP = re.compile(r"[^\w .:+-]")


class Owed(NamedTuple):
    """An object has passed a filter that tells an endpoint."""

    endpoint: str  # its name: the address is a secret, and stays in the settings
    filter: str
    survey: str
    object_id: str


class Notice(NamedTuple):
    endpoint: str
    filter: str
    survey: str
    object_id: str
    facts: dict[str, Any]

    def title(self) -> str:
        return f"{_inert(self.filter)}: {_inert(self.object_id)}"

    def link(self, public_url: str) -> str:
        return f"{public_url.rstrip('/')}/objects/{slug(self._asdict())}"

    def text(self, public_url: str) -> str:
        facts, lines = self.facts, ["Not classified"]
        if facts["top_class"]:
            odds = _odds(facts["top_probability"])
            lines = [f"{_inert(facts['top_class'])}, with probability {odds}"]
        if match := facts.get("match"):
            lines += _match_in_words(match)
        if kind := likely_kind(facts):
            share = facts["kinds"].get(kind)
            lines.append(f"Most likely {_inert(kind)}" + (f", {_odds(share)}" if share else ""))
        if (facts["unusual"] or 0.0) >= HIGHLY_UNUSUAL:
            lines.append(f"Highly unusual, {_odds(facts['unusual'])}")
        if facts["magnitude"] is not None:
            trend = f", {facts['trend']}" if facts["trend"] else ""
            lines.append(f"Magnitude {facts['magnitude']:.2f} in {facts['band']}{trend}")
        if luminosity := absolute_magnitude_text(facts):
            lines.append(f"Absolute magnitude {luminosity}")
        if facts["age_days"] is not None:
            lines.append(f"Age {age_in_words(facts)}")
        if facts["n_nights"] == 1:
            lines.append("One detection" if facts["n_detections"] == 1 else "Seen on one night")
        if (days := facts["max_days_since_explosion"]) is not None and facts["peak_mjd"]:
            lines.append(f"Exploded at most {days:.1f} days ago")
        if facts["peak_mjd"] is not None:
            lines.append(f"Peak about {datetime_from_mjd(facts['peak_mjd']):%Y-%m-%d}")
        if facts["ra"] is not None:
            lines.append(position_text(facts["ra"], facts["dec"]))
        if in_tns := " ".join(filter(None, (facts["tns_name"], facts["tns_type"]))):
            lines.append(f"In TNS: {_inert(in_tns)}")
        if facts["other_ids"]:
            lines.append(f"Also known as {_inert(' '.join(facts['other_ids']))}")
        return "\n".join([*lines, self.link(public_url)])

    def record(self, public_url: str) -> dict[str, Any]:
        """For a webhook. Chat services show its `text`."""
        names = {"filter": self.filter, "survey": self.survey, "object_id": self.object_id}
        text = f"{self.title()}\n{self.text(public_url)}"
        return names | self.facts | {"link": self.link(public_url), "text": text}


def _match_in_words(match: Mapping[str, Any]) -> list[str]:
    event = _inert(match["skymap"]) + " (a mock event)" * match["is_mock"]
    region = max(math.ceil(100 * match["map_level"]), 1)
    days = match["days_after_event"]
    lines = [f"In the {region}% region of {event}, first seen {days:.1f} days after it"]
    if (sigmas := match["distance_sigma"]) is not None:
        lines.append(f"Its redshift is {abs(sigmas):.1f} sigma from the event's distance")
    return lines


def _odds(probability: float) -> str:
    """Without signs that a chat service would read as markup."""
    return probability_text(probability).replace(">", "over ").replace("<", "under ")


def _inert(text: str) -> str:
    """Names come from packets, and a chat service would read mentions and links in them."""
    return _MARKUP.sub("?", text).replace("://", ":??")


def notice_of(
    owed: Owed, facts: Mapping[str, Any], now_mjd: float, match: Mapping[str, Any] | None = None
) -> Notice:
    """`facts` are the object's row, with its current answer. `match` is with a sky map."""
    told = {name: facts[name] for name in _TOLD} | as_of(facts, now_mjd)
    told |= {"match": match} if match else {}
    return Notice(*owed, told | {"peak_mjd": (facts["forecast"] or {}).get("peak_mjd")})


def example(endpoint: str) -> Notice:
    facts: dict[str, Any] = dict.fromkeys((*_TOLD, "non_detection_days", "rise_rate", "peak_mjd"))
    facts |= {"n_detections": 4, "n_nights": 2, "max_days_since_explosion": None}
    facts |= {"top_class": "Ia", "top_probability": 0.9, "magnitude": 19.0, "band": "ztfr"}
    facts |= {"trend": "rising", "age_days": 3.0, "age_is_lower_limit": False, "other_ids": []}
    return Notice(endpoint, "test", "ztf", "made-up", facts | {"ra": 0.0, "dec": 0.0, "mjd": 6e4})
