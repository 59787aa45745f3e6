"""The tree that training puts on the shipped cards, and the labels that its data sets use."""

from broker.classifier.classes import ARTEFACT, OTHER
from broker.classifier.tree import SUPERNOVA_FORECAST, Class, Kind, Tree
from broker.context.record import AGN, STAR

IIN, TDE, KILONOVA, CV, ASTEROID = "IIn", "TDE", "kilonova", "CV", "asteroid"
# An invented transient of no known sort. It is no kind: the odds of it make the score `unusual`.
STRANGE = "strange"


def _supernova(
    name: str, meaning: str, subtype_of: str | None = None, kinds: tuple[Kind, ...] = ()
) -> Class:
    return Class(
        name=name,
        meaning=meaning,
        forecast=SUPERNOVA_FORECAST,
        is_supernova=True,
        subtype_of=subtype_of,
        kinds=kinds,
    )


_INTERACTING = Kind(name=IIN, meaning="a type II with narrow lines", forecast=SUPERNOVA_FORECAST)
_OTHER_KINDS = (
    Kind(name=TDE, meaning="a tidal disruption event", forecast=TDE),
    Kind(name=KILONOVA, meaning="the glow of merged neutron stars", forecast=KILONOVA),
    Kind(name=CV, meaning="a cataclysmic variable, such as a dwarf nova", catalogued_as=STAR),
    Kind(name=AGN, meaning="an active galactic nucleus"),
    Kind(name=STAR, meaning="a variable star"),
    Kind(name=ARTEFACT, meaning="a fault of the images"),
    Kind(name=ASTEROID, meaning="a passing asteroid"),
)
TREE = Tree(
    classes=(
        _supernova("Ia", "a type Ia supernova"),
        _supernova("Iax", "a faint type Ia, like SN 2002cx", subtype_of="Ia"),
        _supernova("Ia-91bg", "a fast, red type Ia, like SN 1991bg", subtype_of="Ia"),
        _supernova("Ibc", "a stripped-envelope supernova"),
        _supernova("II", "a type II supernova", kinds=(_INTERACTING,)),
        _supernova("SLSN-I", "a hydrogen-poor superluminous supernova"),
        Class(name=OTHER, meaning="no supernova", is_supernova=False, kinds=_OTHER_KINDS),
    )
)

CLASSES, SUPERNOVA_CLASSES = TREE.class_names, TREE.supernova_classes
IA_SUBTYPES = TREE.subtypes_of("Ia")
SUPERNOVA_LABELS = [*SUPERNOVA_CLASSES, IIN]
OTHER_KINDS = [kind.name for kind in _OTHER_KINDS]
LOCAL_KINDS = (CV, STAR, ARTEFACT, ASTEROID)  # which have no redshift of their own
LASTING_KINDS = (AGN, STAR, ARTEFACT)  # which were there before the survey began


def observers_class(label: str) -> str:
    """Subtypes of Ia are Ia, and a kind is its class."""
    one = TREE.class_of.get(label)
    return (one.subtype_of or one.name) if one else label
