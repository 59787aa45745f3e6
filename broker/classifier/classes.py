"""The names of the classes that shipped models give."""

from collections.abc import Iterable

from broker.context.record import AGN, STAR

SUPERNOVA_CLASSES = ["Ia", "Iax", "Ia-91bg", "Ibc", "II", "SLSN-I"]
OTHER = "other"
CLASSES = [*SUPERNOVA_CLASSES, OTHER]
IA_SUBTYPES = ["Iax", "Ia-91bg"]

TDE, ARTEFACT = "TDE", "artefact"
OTHER_KINDS = [STAR, AGN, TDE, ARTEFACT]


def in_usual_order(names: Iterable[str]) -> list[str]:
    """A user's own classes come after the supernovae, and before `other`."""
    rank = {name: i for i, name in enumerate(SUPERNOVA_CLASSES)} | {OTHER: len(CLASSES)}
    return sorted(names, key=lambda name: (rank.get(name, len(SUPERNOVA_CLASSES)), name))
