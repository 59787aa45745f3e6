"""An object's kinds and estimates in words, for lists, pages, sheets and notices alike."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from broker.classifier.answer import Basis
from broker.classifier.classes import default_tree, in_usual_order, probability_text

Facts = Mapping[str, Any]


class Share(NamedTuple):
    name: str
    probability: float
    meaning: str
    is_kind: bool


def shares_of(facts: Facts) -> Iterator[Share]:
    """Each class, followed by its kinds. Those that the default model lacks come last."""
    tree, kinds = default_tree(), dict(facts["kinds"])
    for name in in_usual_order(facts["probabilities"] or ()):
        node = tree.nodes.get(name)
        yield Share(name, facts["probabilities"][name], node.meaning if node else "", False)
        for kind in tree.class_of[name].kinds if name in tree.class_names else ():
            if kind.name in kinds:
                yield Share(kind.name, kinds.pop(kind.name), kind.meaning, True)
    for name, probability in kinds.items():
        yield Share(name, probability, "", True)


def likely_kind(facts: Facts) -> str | None:
    """The likeliest, for what is no supernova. A supernova's must be most of its class."""
    kind: str | None = facts["other_kind"]
    if kind or not (top := default_tree().class_of.get(facts["top_class"])):
        return kind
    half = facts["top_probability"] / 2
    return next((one.name for one in top.kinds if facts["kinds"].get(one.name, 0) > half), None)


def kind_text(facts: Facts) -> str | None:
    """The likely kind with its own probability, so that nobody takes its class's for that."""
    kind = likely_kind(facts)
    share = facts["kinds"].get(kind)
    return f"{kind} {probability_text(share)}" if share else kind


def estimate_text(facts: Facts) -> str | None:
    """Of the redshift. It never passes for a measured one."""
    if facts["z_estimate"] is None:
        return None
    error = max(facts["z_estimate_err"], 0.001)  # never shown as 0
    digits = 3 if error < 0.02 else 2
    return f"{facts['z_estimate']:.{digits}f} ± {error:.{digits}f} estimate"


def absolute_magnitude_text(facts: Facts) -> str | None:
    if facts["absolute_magnitude"] is None:
        return None
    error, basis = max(facts["absolute_magnitude_err"], 0.1), facts["absolute_magnitude_basis"]
    mark = "" if basis == Basis.MEASURED else f" {basis}"
    return f"{facts['absolute_magnitude']:.1f} ± {error:.1f}{mark}"
