"""Which objects someone wants. The command line, the API and the stream's filters all use this."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from broker.base.errors import FluxbrokerError, explain
from broker.objects.conditions import Comparison, Condition
from broker.photometry.times import parse_time

MAX_RADIUS_ARCSEC = 5 * 3600.0
MAX_POSITIONS = 100_000
MAX_PAGE_SIZE = 10_000


def _time(value: object, *, end_of_day: bool = False) -> float | None:
    try:
        return None if value is None else parse_time(str(value), end_of_day=end_of_day)
    except FluxbrokerError as error:
        raise ValueError(str(error)) from None


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _names(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
        return [name.strip() for item in items for name in item.split(",") if name.strip()]
    return value


Text = Annotated[str, StringConstraints(max_length=100, pattern=r"^[^\x00-\x1f]*$")]
Ra = Annotated[float, Field(ge=0, le=360)]
Dec = Annotated[float, Field(ge=-90, le=90)]
Trend = Literal["rising", "fading"]
Sort = Literal["newest", "youngest", "brightest", "probability"]


def _end_of_day(value: object) -> float | None:
    return _time(value, end_of_day=True)


def _surveys() -> list[str]:
    from broker.alerts.surveys import SURVEYS  # too slow to load for `--help`

    return [survey.name for survey in SURVEYS]


class Selection(BaseModel):
    """An object must meet all that is given.

    A field's name is its API parameter, its keyword in Python and its key in a filter.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    classes: Annotated[
        list[Text],
        BeforeValidator(_names),
        Field(max_length=20),
        Condition(
            "top_class",
            Comparison.ONE_OF,
            flag="--class",
            label="Top class",
            help="The top class; may be repeated.",
            prominent=True,
        ),
    ] = []
    min_probability: Annotated[
        float | None,
        Field(ge=0, le=1),
        Condition(
            "top_probability",
            Comparison.AT_LEAST,
            flag="--min-probability",
            label="Probability at least",
            help="Of the top class, 0 to 1.",
            hint="0 to 1",
            prominent=True,
        ),
    ] = None
    max_age_days: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "first_mjd",
            Comparison.WITHIN_DAYS,
            flag="--max-age",
            label="Age at most",
            help="Days from the first detection to the newest alert stored.",
            hint="days",
            prominent=True,
        ),
    ] = None
    max_magnitude: Annotated[
        float | None,
        Condition(
            "magnitude",
            Comparison.AT_MOST,
            flag="--max-magnitude",
            label="Brighter than",
            help="Of the latest detection, AB.",
            hint="AB mag",
            prominent=True,
        ),
    ] = None
    trend: Annotated[
        Trend | None,
        BeforeValidator(_lower),
        Condition(
            "trend",
            Comparison.EQUALS,
            flag="--trend",
            label="Trend",
            help="rising or fading.",
            choices=lambda: get_args(Trend),
            prominent=True,
        ),
    ] = None
    survey: Annotated[
        Text | None,
        BeforeValidator(_lower),
        Condition(
            "survey",
            Comparison.EQUALS,
            flag="--survey",
            label="Survey",
            help="Such as rubin or ztf.",
            choices=_surveys,
        ),
    ] = None
    since: Annotated[
        float | None,
        BeforeValidator(_time),
        Condition(
            "last_mjd",
            Comparison.AT_LEAST,
            flag="--since",
            label="Last seen since",
            help="Last detected at or after this date or MJD.",
            hint="date or MJD",
        ),
    ] = None
    until: Annotated[
        float | None,
        BeforeValidator(_end_of_day),
        Condition(
            "last_mjd",
            Comparison.AT_MOST,
            flag="--until",
            label="Last seen by",
            help="Last detected at or before this date or MJD.",
            hint="date or MJD",
        ),
    ] = None

    # A cone takes three values, and so is no `Condition`.
    ra: Ra | None = Field(None, description="Degrees.")
    dec: Dec | None = Field(None, description="Degrees.")
    radius_arcsec: float = Field(2.0, ge=0, le=MAX_RADIUS_ARCSEC)

    @model_validator(mode="after")
    def _check_cone(self) -> Self:
        if (self.ra is None) != (self.dec is None):
            raise ValueError("a cone needs both ra and dec")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise FluxbrokerError(explain(error)) from None

    @classmethod
    def conditions(cls) -> dict[str, Condition]:
        return {
            name: note
            for name, field in cls.model_fields.items()
            for note in field.metadata
            if isinstance(note, Condition)
        }

    @cached_property
    def given(self) -> list[tuple[Condition, Any]]:
        """The conditions that are set, each with its value."""
        values = ((rule, getattr(self, name)) for name, rule in self.conditions().items())
        return [(rule, value) for rule, value in values if value is not None and value != []]

    @cached_property
    def centres(self) -> list[tuple[float, float]]:
        """If there are any, the object must be within the radius of one."""
        return [] if self.ra is None or self.dec is None else [(self.ra, self.dec)]


class Page(Selection):
    sort: Annotated[Sort, BeforeValidator(_lower)] = "newest"
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    after: (
        Annotated[str, StringConstraints(pattern=r"^-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?_\d{1,18}$")]
        | None
    ) = Field(None, description="The `next` of the page before.")
