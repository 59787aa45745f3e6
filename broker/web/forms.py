"""A page's parameters. Unlike the API, a page keeps a mistyped form, and marks what is wrong."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Generic, TypeVar, get_origin

from fastapi import Request
from pydantic import ValidationError

from broker.base.errors import FluxbrokerError, Outage, plain_words
from broker.classifier.classes import UNCLASSIFIED, default_tree, in_usual_order
from broker.objects.map_choice import ANY_EVENT, MAP_FIELDS
from broker.objects.selection import Selection
from broker.service.client import Client

T = TypeVar("T", bound=Selection)

_SHOWN_AT = {"ra": "position", "dec": "position"}
_LABELS = {
    **{name: field.label for name, field in MAP_FIELDS.items()},
    "position": "Near",
    "radius_arcsec": "Radius",
    "as_of": "Ages as of",
    "sort": "Sort by",
    "like": "Looks like",
    "site": "Site",
    "date": "Evening",
    "limiting_magnitude": "Limiting magnitude",
    "max_airmass": "Airmass at most",
    "include_typed": "Also those already typed",
    "limit": "Rows on a page",
    "after": "The page",
    "before": "The page",
}


def _with_guess(name: str, known: Iterable[str]) -> str:
    return name + "".join(f" (the nearest is {one})" for one in get_close_matches(name, known, 1))


class Form(Generic[T]):
    """`value` is None if there are `errors`, which go by field."""

    def __init__(
        self, model: type[T], request: Request, client: Client, *, refuses_unknown: bool = False
    ) -> None:
        given, fields = request.query_params, model.model_fields
        self.known = [(name, text) for name, text in given.multi_items() if name in fields]
        self.ignored = [_with_guess(name, fields) for name in given if name not in fields]
        self.conditions = model.conditions()
        classes = {*default_tree().class_names, *client.top_classes()}
        self.classes = [*in_usual_order(classes), UNCLASSIFIED]
        self.map_fields, self.map_names = MAP_FIELDS, [ANY_EVENT, *client.skymaps.names()]
        self.errors: dict[str, str] = {}
        self.value: T | None = None
        self._fields = fields
        values = {
            name: given.getlist(name) if get_origin(fields[name].annotation) is list else text
            for name, text in self.known
        }
        try:
            self.value = model.model_validate(values)
        except ValidationError as error:
            for one in error.errors():
                words = plain_words(one)
                self._note(f"{one['loc'][0]}: {words}" if one["loc"] else words)
        if refuses_unknown and self.ignored:
            self.errors[""] = f"There is no condition {', '.join(self.ignored)}"
            self.value, self.ignored = None, []

    def _note(self, problem: str) -> None:
        name, _, words = problem.partition(": ")
        if name in self._fields:
            self.errors[_SHOWN_AT.get(name, name)] = words
        else:
            self.errors[""] = problem

    @contextmanager
    def noting_refusals(self) -> Iterator[None]:
        """For what only the database, or the list of sites, can tell to be wrong."""
        try:
            yield
        except Outage:
            raise
        except FluxbrokerError as error:
            self._note(str(error))

    @property
    def status(self) -> int:
        return 422 if self.errors else 200

    def label(self, name: str) -> str:
        return self.conditions[name].label if name in self.conditions else _LABELS.get(name, name)

    def labels_given(self, names: Collection[str]) -> list[str]:
        """Of those among these fields that have a value."""
        given = (_SHOWN_AT.get(name, name) for name, _ in self.known if name in names)
        return [self.label(name) for name in dict.fromkeys(given)]

    def text(self, name: str) -> str:
        given = dict(self.known)
        if name == "position" and name not in given:
            return f"{given.get('ra', '')} {given.get('dec', '')}".strip()
        return given.get(name, "")

    def is_ticked(self, name: str, option: str) -> bool:
        words = (word for key, text in self.known if key == name for word in text.split(","))
        return option.lower() in (word.strip().lower() for word in words)
