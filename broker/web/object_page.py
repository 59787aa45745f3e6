"""One object's page. It comes whole, with the data for its charts and its cutouts inside."""

from itertools import groupby
from typing import Any

from fastapi import APIRouter, Request, Response

from broker.classifier.classes import probability_text
from broker.classifier.inputs import Inputs
from broker.context.record import FACTS, described
from broker.objects.facts import name_of
from broker.objects.selection import Selection
from broker.objects.separations import SEPARATION, separation_of
from broker.observing.finder import field_of
from broker.observing.sites import site_names
from broker.photometry.bands import band_name
from broker.plots.captions import captions, unlinked_neighbours
from broker.plots.scene import History, Scene, answers_in_time
from broker.store.lookup import StoredObject
from broker.studies.explanation import Explanation
from broker.studies.withholding import GROUPS
from broker.studies.wording import effect_range, is_changed, outcome
from broker.web.api import Broker
from broker.web.charts import cutout_images, object_chart
from broker.web.links import links_of
from broker.web.render import render

router = APIRouter()

MOST_STRETCHES = 12  # of the class's history, the latest


@router.get("/objects/{name:path}")
def object_page(
    request: Request, broker: Broker, name: str, position: str | None = None
) -> Response:
    """The position is the one that was searched for, if that led here."""
    stored = broker.look_up(name)
    scene, cutouts = Scene.of(stored.curve, stored.history[-1]["mjd"]), stored.cutouts
    why = request.app.state.explainer.of_stored(stored)
    peak_mjd = scene.inputs.origin_mjd if isinstance(scene.inputs, Inputs) else scene.zero_mjd
    return render(
        request,
        "object.html",
        o=stored.facts,
        stored=stored,
        separation=separation_of(stored.facts, Selection.of(position=position)).get(SEPARATION),
        scene=scene,
        chart=object_chart(scene, stored.history) | {"why": _effects_chart(why)},
        captions=captions(stored.facts, stored.curve, scene.points),
        peak_day=round(peak_mjd - scene.zero_mjd, 1),
        images=cutouts and cutout_images(cutouts),
        field=cutouts and field_of(cutouts),
        cutout_band=cutouts and cutouts.wavelength_aa > 0 and band_name(cutouts.wavelength_aa),
        neighbours=unlinked_neighbours(stored),
        groups=_grouped_facts(stored),
        why=why,
        without=_badges(why),
        stretches=_stretches(stored.history),
        remarks=broker.marking.of(name_of(stored.facts)),
        links=links_of(stored.facts),
        skyportals=broker.handing.progress(stored.facts),
        sites=site_names(broker.settings.sites),
    )


def _grouped_facts(stored: StoredObject) -> dict[str, dict[str, str]]:
    known = described(stored.facts)
    labels = {group: [FACTS[name].label for name in names] for group, names in GROUPS.items()}
    return {
        group: {label: known[label] for label in own if label in known}
        for group, own in labels.items()
    }


def _badges(why: Explanation) -> dict[str, str]:
    """The answer without each band and group of facts. It is empty if that is much the same."""
    rows = (*why.bands.to_dict("records"), *why.facts.to_dict("records"))
    return {row.get("band") or row["group"]: _badge(why, row) for row in rows}


def _badge(why: Explanation, row: dict[str, Any]) -> str:
    if row["top_class"] is None:
        return "no answer"
    if not is_changed(why.answer, row):
        return ""
    return f"{row['top_class']} {probability_text(row['top_probability'])}"


def _effects_chart(why: Explanation) -> dict[str, Any] | None:
    if (nights := why.nights).empty:
        return None
    return {
        "mjd": ((nights["first_mjd"] + nights["last_mjd"]) / 2).tolist(),
        "effect": nights["effect"].round(3).tolist(),
        "range": effect_range(nights["effect"]),
        "named": why.named_mjd,
        "words": [
            f"Without {'this night' if row['n_nights'] == 1 else 'these nights'}, "
            + outcome(why.answer, row)
            for row in nights.to_dict("records")
        ],
    }


def _stretches(history: History) -> list[dict[str, Any]]:
    """Runs of answers with the same class, newest first."""
    found = []
    for _, run in groupby(answers_in_time(history), lambda one: one["top_class"] or one["status"]):
        answers = list(run)
        found.append({"first": answers[0], "last": answers[-1], "count": len(answers)})
    return found[::-1][:MOST_STRETCHES]
