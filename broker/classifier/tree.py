"""A model's tree: its classes, which of them are supernovae, and the finer kinds within each."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, Field, StringConstraints, model_validator

NAME_PATTERN = r"^\w[\w.+/ -]{0,59}$"
SUPERNOVA_FORECAST = "supernova"

Share = TypeVar("Share")
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class Kind(BaseModel, frozen=True):
    name: Name
    meaning: str = ""  # for people, such as "a tidal disruption event"
    forecast: Name | None = None  # the forecaster that suits it, if any does
    catalogued_as: Name | None = None  # if catalogues know it by a broader name, as a CV is a star


class Class(Kind, frozen=True):
    """Its kinds need not make up all of it: IIn is one part of II."""

    is_supernova: bool
    subtype_of: Name | None = None  # observers often give it that class's name
    kinds: tuple[Kind, ...] = ()


class Tree(BaseModel, frozen=True):
    classes: Annotated[tuple[Class, ...], Field(min_length=2)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [node.name.lower() for node in self._nodes()]
        if len(set(names)) < len(names):
            raise ValueError("each class and kind needs a name of its own")
        return self

    def _nodes(self) -> Iterator[Kind]:
        for one in self.classes:
            yield one
            yield from one.kinds

    @cached_property
    def nodes(self) -> dict[str, Kind]:
        """Classes and kinds, by name."""
        return {node.name: node for node in self._nodes()}

    @cached_property
    def class_of(self) -> dict[str, Class]:
        """By the name of a class or a kind."""
        return {node.name: one for one in self.classes for node in (one, *one.kinds)}

    @cached_property
    def class_names(self) -> list[str]:
        return [one.name for one in self.classes]

    @cached_property
    def kind_names(self) -> list[str]:
        return [kind.name for one in self.classes for kind in one.kinds]

    @cached_property
    def supernova_classes(self) -> list[str]:
        return [one.name for one in self.classes if one.is_supernova]

    def subtypes_of(self, name: str) -> list[str]:
        return [one.name for one in self.classes if one.subtype_of == name]

    def by_class(self, shares: Mapping[str, Share]) -> dict[str, Share]:
        """The sum for each class, of numbers or arrays that are named for classes or kinds."""
        sums: dict[str, Any] = dict.fromkeys(self.class_names, 0.0)
        for name, share in shares.items():
            sums[self.class_of[name].name] += share
        return sums

    def for_labels(self, labels: Iterable[str]) -> Self:
        """A tree of these classes. One that this tree has no name for counts as a supernova."""
        known = {name.lower(): node for name, node in self.nodes.items()}

        def like_known(label: str) -> Class:
            if (node := known.get(label.lower())) is None:
                return Class(name=label, is_supernova=True, forecast=SUPERNOVA_FORECAST)
            is_supernova = self.class_of[node.name].is_supernova
            fields = node.model_dump(exclude={"kinds"})
            return Class(**fields | {"name": label, "is_supernova": is_supernova})

        return type(self)(classes=tuple(map(like_known, labels)))
