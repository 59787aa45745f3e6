"""Which objects someone wants. The command line, the API and the stream's filters all use this."""

from collections.abc import Sequence
from dataclasses import replace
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
from broker.classifier.classes import CLASSES
from broker.context.record import AGN, STAR
from broker.objects.conditions import Comparison, Condition
from broker.photometry.times import parse_time

MAX_RADIUS_ARCSEC = 5 * 3600.0
MAX_POSITIONS = 100_000
MAX_PAGE_SIZE = 10_000

KNOWN_KINDS = (STAR, AGN, "none")
TNS_STATUSES = ("typed", "reported", "none")
OTHER_KINDS = (STAR, AGN, "TDE", "artefact")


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


def _spelt(name: object, known: Sequence[str]) -> object:
    """As in `known`, if it is there in any letter case."""
    return next((own for own in known if own.lower() == _lower(name)), name)


def _class_name(value: object) -> object:
    return _spelt(value, CLASSES)


def _one_of(known: Sequence[str]) -> BeforeValidator:
    def checked(value: object) -> object:
        if not isinstance(names := _names(value), list):
            return names
        names = [_spelt(name, known) for name in names]
        if any(name not in known for name in names):
            raise ValueError(f"give any of {', '.join(known)}")
        return names

    return BeforeValidator(checked)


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

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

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
    probability_of: Annotated[
        Text | None,
        BeforeValidator(_class_name),
        Condition(
            "probabilities",
            Comparison.IS_KNOWN,
            flag="--probability-of",
            label="Probability of",
            help="The class whose probability to rank by and to test. Default: the top class.",
            hint="top class",
            choices=lambda: CLASSES,
            prominent=True,
        ),
    ] = None
    min_probability: Annotated[
        float | None,
        Field(ge=0, le=1),
        Condition(
            "top_probability",
            Comparison.AT_LEAST,
            flag="--min-probability",
            label="Probability at least",
            help="Of the top class, or of the one that you name; 0 to 1.",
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

    # The context.
    min_real_bogus: Annotated[
        float | None,
        Field(ge=0, le=1),
        Condition(
            "real_bogus",
            Comparison.AT_LEAST,
            flag="--min-real-bogus",
            label="Real-bogus at least",
            help="The best score of its alerts, 0 to 1.",
            hint="0 to 1",
        ),
    ] = None
    min_redshift: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "redshift",
            Comparison.AT_LEAST,
            flag="--min-redshift",
            label="Redshift at least",
            help="From a user, the survey or a catalogue.",
        ),
    ] = None
    max_redshift: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "redshift",
            Comparison.AT_MOST,
            flag="--max-redshift",
            label="Redshift at most",
            help="From a user, the survey or a catalogue.",
        ),
    ] = None
    max_mwebv: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "mwebv",
            Comparison.AT_MOST,
            flag="--max-mwebv",
            label="E(B−V) at most",
            help="The Milky Way's E(B-V).",
            hint="mag",
        ),
    ] = None
    has_host: Annotated[
        bool | None,
        Condition(
            "host_name",
            Comparison.IS_KNOWN,
            flag="--has-host",
            label="Has a host",
            help="yes or no: whether a catalogue has its galaxy.",
            choices=lambda: ("yes", "no"),
        ),
    ] = None
    known_kind: Annotated[
        list[str],
        _one_of(KNOWN_KINDS),
        Condition(
            "known_kind",
            Comparison.ONE_OF,
            flag="--known-kind",
            label="Known as",
            help="What a catalogue has there: star, AGN or none; may be repeated.",
            choices=lambda: KNOWN_KINDS,
            unknown_as="none",
        ),
    ] = []
    tns: Annotated[
        list[str],
        _one_of(TNS_STATUSES),
        Condition(
            "tns_status",
            Comparison.ONE_OF,
            flag="--tns",
            label="In TNS",
            help="typed, reported (without a type) or none; may be repeated.",
            choices=lambda: TNS_STATUSES,
        ),
    ] = []
    other_kind: Annotated[
        list[str],
        _one_of(OTHER_KINDS),
        Condition(
            "other_kind",
            Comparison.ONE_OF,
            flag="--other-kind",
            label="Kind of other",
            help="star, AGN, TDE or artefact; may be repeated.",
            choices=lambda: OTHER_KINDS,
        ),
    ] = []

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
        rules, values = self.conditions(), vars(self).copy()
        if self.probability_of:
            for name in ("probability_of", "min_probability"):
                rules[name] = replace(
                    rules[name], fact="probabilities", of_class=self.probability_of
                )
            values["probability_of"] = True  # an object must have such a probability
        return [
            (rule, values[name])
            for name, rule in rules.items()
            if values[name] not in (None, [], "")
        ]

    @property
    def usual_sort(self) -> Sort:
        return "probability" if self.probability_of else "newest"

    @cached_property
    def centres(self) -> list[tuple[float, float]]:
        """If there are any, the object must be within the radius of one."""
        return [] if self.ra is None or self.dec is None else [(self.ra, self.dec)]


class Page(Selection):
    sort: Annotated[Sort | None, BeforeValidator(_lower)] = Field(
        None, description="Default: newest, or with `probability_of`, probability."
    )
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    after: (
        Annotated[str, StringConstraints(pattern=r"^-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?_\d{1,18}$")]
        | None
    ) = Field(None, description="The `next` of the page before.")
