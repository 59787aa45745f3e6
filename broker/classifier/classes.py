"""The names of the classes that shipped models give."""

from collections.abc import Iterable, Mapping

from broker.context.record import AGN, STAR

SUPERNOVA_CLASSES = ["Ia", "Iax", "Ia-91bg", "Ibc", "II", "SLSN-I"]
OTHER = "other"
CLASSES = [*SUPERNOVA_CLASSES, OTHER]
ANY_SUPERNOVA = "supernova"  # in conditions: all classes but `other` together
UNCLASSIFIED = "unclassified"  # in conditions: no class at all
IA_SUBTYPES = ["Iax", "Ia-91bg"]

TDE, ARTEFACT = "TDE", "artefact"
OTHER_KINDS = [STAR, AGN, TDE, ARTEFACT]


def in_usual_order(names: Iterable[str]) -> list[str]:
    """A user's own classes come after the supernovae, and before `other`."""
    rank = {name: i for i, name in enumerate(SUPERNOVA_CLASSES)} | {OTHER: len(CLASSES)}
    return sorted(names, key=lambda name: (rank.get(name, len(SUPERNOVA_CLASSES)), name))


def supernova_probability(probabilities: Mapping[str, float]) -> float:
    return 1.0 - probabilities.get(OTHER, 0.0)


def probability_text(probability: float) -> str:
    """Never 0 or 1, since no answer is certain."""
    if 0.01 <= probability <= 0.99:
        return f"{probability:.2f}"
    return (
        "<0.001"
        if probability < 0.001
        else ">0.999"
        if probability > 0.999
        else f"{probability:.3f}"
    )
