"""What a condition is. `selection.py` declares each once, and all its forms follow from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Comparison(Enum):
    """Of a fact about an object with the value given. An unknown fact meets no condition."""

    EQUALS = auto()
    ONE_OF = auto()  # in any letter case
    AT_LEAST = auto()
    AT_MOST = auto()
    WITHIN_DAYS = auto()  # of now

    def holds(self, fact: Any, value: Any, now_mjd: float) -> bool:
        """`store.search` has the same in SQL."""
        if fact is None:
            return False
        match self:
            case Comparison.EQUALS:
                return bool(fact == value)
            case Comparison.ONE_OF:
                return fact.lower() in map(str.lower, value)
            case Comparison.AT_LEAST:
                return bool(fact >= value)
            case Comparison.AT_MOST:
                return bool(fact <= value)
            case Comparison.WITHIN_DAYS:
                return bool(fact >= now_mjd - value)


@dataclass(frozen=True)
class Condition:
    fact: str  # a key of `facts_of`, and so a column of the table `objects`
    comparison: Comparison
    flag: str  # on the command line
    label: str  # on the web page
    help: str
    hint: str = ""  # shown in the empty form field
    choices: Callable[[], Sequence[str]] | None = None  # the form offers these instead
    prominent: bool = False  # the form folds the others away

    def __get_pydantic_json_schema__(self, schema: Any, describe: Callable[[Any], Any]) -> Any:
        """Puts the help into the API's description of itself."""
        return describe(schema) | {"description": self.help}
