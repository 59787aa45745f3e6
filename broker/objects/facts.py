"""The facts about an object that conditions test, and that its row in the database holds."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from broker.classifier.answer import Answer
from broker.context.dust import galactic_latitude
from broker.context.record import Context
from broker.objects.ages import start_of
from broker.objects.infants import infancy_mjd
from broker.objects.remarks import Remark, standing_of
from broker.photometry.summary import Summary


def facts_of(
    survey: str, context: Context, summary: Summary, answer: Answer, remarks: Iterable[Remark] = ()
) -> dict[str, Any]:
    position, start = context.position, start_of(summary, context)
    facts = {
        "survey": survey,
        "top_class": answer.top_class,
        "top_probability": answer.top_probability,
        "probabilities": answer.probabilities,
        "other_kind": answer.other_kind,
        "kinds": answer.kinds,
        "supernova_probability": answer.supernova_probability,
        "z_estimate": answer.z_estimate if answer.is_likely_supernova else None,
        "z_estimate_err": answer.z_estimate_err if answer.is_likely_supernova else None,
        "absolute_magnitude": answer.absolute_magnitude,
        "unusual": answer.unusual,
        **vars(context),
        "tns_status": context.tns_status,
        "galactic_latitude": galactic_latitude(*position) if position else None,
        **vars(summary),
        **start._asdict(),
        **standing_of(remarks)._asdict(),
    }
    if summary.exploded_after_mjd and start.start_mjd != summary.first_light_mjd:
        facts["exploded_after_mjd"] = None  # its packets tell of light before these points
    facts["infancy_mjd"] = infancy_mjd(facts)
    return facts


def name_of(facts: Mapping[str, Any]) -> str:
    return f"{facts['survey']}:{facts['object_id']}"


def slug(facts: Mapping[str, Any]) -> str:
    """The object's name in an address."""
    return quote(name_of(facts), safe=":")
