"""What people say of an object: a mark, a spectroscopic type, a note. No model ever reads it."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from broker.context.record import MAX_REDSHIFT
from broker.objects import typed

Mark = Literal["good", "junk"]
MARKS: tuple[str, ...] = get_args(Mark)
GOOD, JUNK = MARKS
UNMARKED = "none"  # as a condition asks for it

MAX_NOTE_CHARACTERS = 2_000
LOWEST_REDSHIFT = -0.01  # a star, or a galaxy of the Local Group, may be coming towards us


def _printable(text: str) -> str:
    """A terminal would obey control characters, and Postgres and XML refuse some."""
    for character in set(text) - {"\n", "\t"}:
        if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff":
            raise ValueError(f"give plain text, without the character U+{ord(character):04X}")
    if not text:
        raise ValueError("give some text")
    return text


def _one_line(value: object) -> object:
    return " ".join(value.split()) if isinstance(value, str) else value


def _lines(value: object) -> object:
    return re.sub(r"\r\n?", "\n", value).strip() if isinstance(value, str) else value


Line = Annotated[
    str, StringConstraints(max_length=100), BeforeValidator(_one_line), AfterValidator(_printable)
]
Note = Annotated[
    str,
    StringConstraints(max_length=MAX_NOTE_CHARACTERS),
    BeforeValidator(_lines),
    AfterValidator(_printable),
]
Redshift = Annotated[
    float, Field(ge=LOWEST_REDSHIFT, le=MAX_REDSHIFT), BeforeValidator(typed.number)
]


class Saying(BaseModel):
    """What a person says at one time."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    mark: Annotated[Mark | None, BeforeValidator(typed.lower)] = None
    type: Line | None = Field(None, description="From a spectrum, such as SN Ia.")
    redshift: Redshift | None = Field(None, description="From that spectrum.")
    note: Note | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.redshift is not None and self.type is None:
            raise ValueError("redshift: give it with the type from the same spectrum")
        if not (self.mark or self.type or self.note):
            raise ValueError("give a mark (good or junk), a type or a note")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        with typed.explained():
            return cls(**given)


class _Signature(BaseModel):
    author: Line


def checked_author(name: str) -> str:
    with typed.explained():
        return _Signature(author=name).author


class Remark(NamedTuple):
    """A saying as it is stored. It belongs to the id of which it was said."""

    number: int  # a later remark has a higher one
    survey: str
    object_id: str
    mark: str | None
    type: str | None
    redshift: float | None
    note: str | None
    author: str
    made_at: datetime
    undone_by: str | None
    undone_at: datetime | None

    @property
    def stands(self) -> bool:
        return self.undone_at is None

    @property
    def verdict(self) -> str:
        """Its mark, type and redshift in words. It is empty for a mere note."""
        redshift = "" if self.redshift is None else f" at redshift {self.redshift:g}"
        return ", ".join(filter(None, (self.mark, self.type and self.type + redshift)))


class Standing(NamedTuple):
    """What holds of an object now. These are facts, for lists to show and conditions to test."""

    mark: str | None = None
    team_type: str | None = None
    team_redshift: float | None = None
    latest_note: str | None = None


NOTHING_SAID = Standing()


def standing_of(remarks: Iterable[Remark]) -> Standing:
    """From the remarks on all of an object's ids. Of each kind, the latest holds."""
    now = NOTHING_SAID
    for remark in sorted(one for one in remarks if one.stands):
        now = now._replace(mark=remark.mark or now.mark, latest_note=remark.note or now.latest_note)
        now = now._replace(team_type=remark.type or now.team_type)
        if remark.redshift is not None:
            now = now._replace(team_redshift=remark.redshift)
    return now
