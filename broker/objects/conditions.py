"""What a condition is. `selection.py` declares each once, and all its forms follow from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, cast

from broker.classifier.classes import ANY_SUPERNOVA, default_tree

RISING_LAPSES_DAYS = 7.0  # after the last detection


class Comparison(Enum):
    """Of a fact about an object with the value given. An unknown fact fails all but the last."""

    EQUALS = auto()
    ONE_OF = auto()  # in any letter case
    AT_LEAST = auto()
    AT_MOST = auto()
    SIZE_AT_LEAST = auto()  # of either sign
    WITHIN_DAYS = auto()  # of now
    IS_KNOWN = auto()  # or with the value false, is not

    def holds(self, fact: Any, value: Any, now_mjd: float) -> bool:
        """`store.search` has the same in SQL."""
        match self:
            case Comparison.IS_KNOWN:
                return bool((fact is not None) == value)
            case _ if fact is None:
                return False
            case Comparison.EQUALS:
                return bool(fact == value)
            case Comparison.ONE_OF:
                return fact.lower() in map(str.lower, value)
            case Comparison.AT_LEAST:
                return bool(fact >= value)
            case Comparison.AT_MOST:
                return bool(fact <= value)
            case Comparison.SIZE_AT_LEAST:
                return bool(abs(fact) >= value)
            case Comparison.WITHIN_DAYS:
                return bool(fact >= now_mjd - value)


def probability_in(facts: Mapping[str, Any], name: str) -> float | None:
    """Of a class, a kind, or any supernova. None if the object's model gives none."""
    if name == ANY_SUPERNOVA:
        return cast(float | None, facts["supernova_probability"])
    shares: dict[str, float] = (facts["probabilities"] or {}) | facts["kinds"]
    if name in shares or name not in default_tree().kind_names:
        return shares.get(name)
    # A user's model may have a class for that kind, in any letter case.
    return next((share for own, share in shares.items() if own.lower() == name.lower()), None)


@dataclass(frozen=True)
class Condition:
    fact: str  # a key of `facts_of`, and so a column of the table `objects`
    comparison: Comparison
    flag: str  # on the command line
    label: str  # on the web page
    help: str
    hint: str = ""  # shown in the empty form field
    choices: Callable[[], Sequence[str]] | None = None  # the form offers these instead
    group: str = ""  # the form folds away those that have one
    unknown_as: str | None = None  # the word by which to ask for objects without the fact
    is_switch: bool = False  # its flag takes no value
    of_class: str | None = None  # the fact is `probabilities`, and this class or kind is meant

    def holds(self, facts: Mapping[str, Any], value: Any, now_mjd: float) -> bool:
        fact = probability_in(facts, self.of_class) if self.of_class else facts[self.fact]
        return self.comparison.holds(self.unknown_as if fact is None else fact, value, now_mjd)

    def __get_pydantic_json_schema__(self, schema: Any, describe: Callable[[Any], Any]) -> Any:
        """Puts the help into the API's description of itself."""
        return describe(schema) | {"description": self.help}
