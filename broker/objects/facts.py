"""The facts about an object that conditions test, and that its row in the database holds."""

from typing import Any

from broker.classifier.answer import Answer
from broker.context.record import Context
from broker.photometry.summary import Summary


def facts_of(survey: str, context: Context, summary: Summary, answer: Answer) -> dict[str, Any]:
    return {
        "survey": survey,
        "top_class": answer.top_class,
        "top_probability": answer.top_probability,
        "probabilities": answer.probabilities,
        "other_kind": answer.other_kind,
        **vars(context),
        "tns_status": context.tns_status,
        **vars(summary),
    }
