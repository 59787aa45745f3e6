"""Which objects someone wants. The command line, the API and the stream's filters all use this."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from broker.classifier.classes import ANY_SUPERNOVA, UNCLASSIFIED, default_tree, other_kinds
from broker.context.angles import parse_position
from broker.context.record import AGN, STAR
from broker.objects import typed
from broker.objects.conditions import RISING_LAPSES_DAYS, Comparison, Condition
from broker.objects.infants import INFANT_DAYS
from broker.objects.map_choice import MAP_FIELDS, MapChoice
from broker.objects.remarks import MARKS, UNMARKED
from broker.objects.typed import Dec, Ra, Text

MAX_RADIUS_ARCSEC = 5 * 3600.0
MAX_POSITIONS = 100_000
MAX_NIGHTS = 100_000

KNOWN_KINDS = (STAR, AGN, "none")
TNS_STATUSES = ("typed", "reported", "none")


Trend = Literal["rising", "fading"]
LIGHT_CURVE, CONTEXT, TEAM = "Light curve", "Context", "Your team"
ESTIMATES = "Estimates"

IS_FRESH = Condition("last_mjd", Comparison.WITHIN_DAYS, flag="", label="", help="")
IS_NEW = Condition("start_mjd", Comparison.WITHIN_DAYS, flag="", label="", help="")


def _surveys() -> list[str]:
    from broker.alerts.surveys import SURVEYS  # too slow to load for `--help`

    return [survey.name for survey in SURVEYS]


def fields_of(name: str) -> tuple[str, ...]:
    """Those that go together under one of `Selection.named`."""
    if name == "skymap":
        return tuple(MAP_FIELDS)
    return ("position", "ra", "dec", "radius_arcsec") if name == "position" else (name,)


class Selection(MapChoice, BaseModel):
    """An object must meet all that is given.

    A field's name is its API parameter, its keyword in Python and its key in a filter.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    classes: Annotated[
        list[Text],
        BeforeValidator(typed.class_names),
        Field(max_length=20),
        Condition(
            "top_class",
            Comparison.ONE_OF,
            flag="--class",
            label="Top class",
            help="The top class, or `unclassified`; may be repeated.",
            unknown_as=UNCLASSIFIED,
        ),
    ] = []
    probability_of: Annotated[
        Text | None,
        BeforeValidator(typed.class_name),
        Condition(
            "probabilities",
            Comparison.IS_KNOWN,
            flag="--probability-of",
            label="Probability of",
            help="A class, a kind such as TDE, or `supernova` for any, to rank by and to test. "
            "Default: the top class.",
            hint="top class",
            choices=lambda: [ANY_SUPERNOVA, *default_tree().nodes],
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
        ),
    ] = None
    max_age_days: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "start_mjd",
            Comparison.WITHIN_DAYS,
            flag="--max-age",
            label="Age at most",
            help="Days from when it was first seen to its survey's newest alert.",
            hint="days",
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
        ),
    ] = None
    trend: Annotated[
        Trend | None,
        BeforeValidator(typed.lower),
        Condition(
            "trend",
            Comparison.EQUALS,
            flag="--trend",
            label="Trend",
            help="rising or fading. Rising lapses a week after the last detection.",
            choices=lambda: get_args(Trend),
        ),
    ] = None
    survey: Annotated[
        Text | None,
        BeforeValidator(typed.lower),
        Condition(
            "survey",
            Comparison.EQUALS,
            flag="--survey",
            label="Survey",
            help="Such as rubin or ztf.",
            choices=_surveys,
        ),
    ] = None
    infants: Annotated[
        bool | None,
        AfterValidator(lambda is_asked: is_asked or None),
        Condition(
            "infancy_mjd",
            Comparison.IS_KNOWN,
            flag="--infants",
            label="Infants only",
            help="Transients of any kind that have just exploded: "
            "the youngest, fastest and nearest first.",
            hint="no",
            choices=lambda: ("yes",),
            is_switch=True,
        ),
    ] = None
    min_nights: Annotated[
        int | None,
        Field(ge=0, le=MAX_NIGHTS),
        Condition(
            "n_nights",
            Comparison.AT_LEAST,
            flag="--min-nights",
            label="Nights at least",
            help="On which it was detected. 2 keeps out asteroids and most artefacts.",
            group=LIGHT_CURVE,
        ),
    ] = None
    max_nights: Annotated[
        int | None,
        Field(ge=0, le=MAX_NIGHTS),
        Condition(
            "n_nights",
            Comparison.AT_MOST,
            flag="--max-nights",
            label="Nights at most",
            help="On which it was detected.",
            group=LIGHT_CURVE,
        ),
    ] = None
    since: Annotated[
        float | None,
        BeforeValidator(typed.time),
        Condition(
            "last_mjd",
            Comparison.AT_LEAST,
            flag="--since",
            label="Last seen since",
            help="Last detected at or after this date or MJD.",
            hint="date or MJD",
            group=LIGHT_CURVE,
        ),
    ] = None
    until: Annotated[
        float | None,
        BeforeValidator(typed.end_of_day),
        Condition(
            "last_mjd",
            Comparison.AT_MOST,
            flag="--until",
            label="Last seen by",
            help="Last detected at or before this date or MJD.",
            hint="date or MJD",
            group=LIGHT_CURVE,
        ),
    ] = None
    max_probability: Annotated[
        float | None,
        Field(ge=0, le=1),
        Condition(
            "top_probability",
            Comparison.AT_MOST,
            flag="--max-probability",
            label="Probability at most",
            help="Of the top class, or of the one that you name; 0 to 1.",
            hint="0 to 1",
            group=LIGHT_CURVE,
        ),
    ] = None
    max_non_detection_days: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "non_detection_mjd",
            Comparison.WITHIN_DAYS,
            flag="--max-non-detection",
            label="Not there within",
            help="Days since the last non-detection before it appeared.",
            hint="days",
            group=LIGHT_CURVE,
        ),
    ] = None
    min_rise_rate: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "rise_rate",
            Comparison.AT_LEAST,
            flag="--min-rise-rate",
            label="Rise rate at least",
            help="Magnitudes a day, in the last week.",
            hint="mag a day",
            group=LIGHT_CURVE,
        ),
    ] = None
    max_rise_rate: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "rise_rate",
            Comparison.AT_MOST,
            flag="--max-rise-rate",
            label="Rise rate at most",
            help="Negative, for what fades fast.",
            hint="mag a day",
            group=LIGHT_CURVE,
        ),
    ] = None
    min_colour: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "colour",
            Comparison.AT_LEAST,
            flag="--min-colour",
            label="Redder than",
            help="The latest g - r, as measured.",
            hint="g − r",
            group=LIGHT_CURVE,
        ),
    ] = None
    max_colour: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "colour",
            Comparison.AT_MOST,
            flag="--max-colour",
            label="Bluer than",
            help="The latest g - r, as measured.",
            hint="g − r",
            group=LIGHT_CURVE,
        ),
    ] = None

    # What the model estimates.
    min_z_estimate: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "z_estimate",
            Comparison.AT_LEAST,
            flag="--min-z-estimate",
            label="Estimated z at least",
            help="The model's estimate of a likely supernova's redshift.",
            group=ESTIMATES,
        ),
    ] = None
    max_z_estimate: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "z_estimate",
            Comparison.AT_MOST,
            flag="--max-z-estimate",
            label="Estimated z at most",
            help="The model's estimate of a likely supernova's redshift.",
            group=ESTIMATES,
        ),
    ] = None
    max_absolute_magnitude: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "absolute_magnitude",
            Comparison.AT_MOST,
            flag="--max-absolute-magnitude",
            label="More luminous than",
            help="Of the peak so far, such as -21. It may rest on an estimated redshift.",
            hint="absolute mag",
            group=ESTIMATES,
        ),
    ] = None
    min_absolute_magnitude: Annotated[
        float | None,
        BeforeValidator(typed.number),
        Condition(
            "absolute_magnitude",
            Comparison.AT_LEAST,
            flag="--min-absolute-magnitude",
            label="Less luminous than",
            help="Of the peak so far, such as -16. It may rest on an estimated redshift.",
            hint="absolute mag",
            group=ESTIMATES,
        ),
    ] = None
    min_unusual: Annotated[
        float | None,
        Field(ge=0, le=1),
        Condition(
            "unusual",
            Comparison.AT_LEAST,
            flag="--min-unusual",
            label="Unusual at least",
            help="How strange its light curve is, 0 to 1.",
            hint="0 to 1",
            group=ESTIMATES,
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
            group=CONTEXT,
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
            group=CONTEXT,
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
            group=CONTEXT,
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
            group=CONTEXT,
        ),
    ] = None
    min_galactic_latitude: Annotated[
        float | None,
        Field(ge=0, le=90),
        Condition(
            "galactic_latitude",
            Comparison.SIZE_AT_LEAST,
            flag="--min-galactic-latitude",
            label="Off the plane by",
            help="Degrees from the Galactic plane, on either side.",
            hint="|b|, degrees",
            group=CONTEXT,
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
            group=CONTEXT,
        ),
    ] = None
    min_host_arcsec: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "host_arcsec",
            Comparison.AT_LEAST,
            flag="--min-host-offset",
            label="Host offset at least",
            help="From its host's centre, in arcsec.",
            hint="arcsec",
            group=CONTEXT,
        ),
    ] = None
    max_host_arcsec: Annotated[
        float | None,
        Field(ge=0),
        Condition(
            "host_arcsec",
            Comparison.AT_MOST,
            flag="--max-host-offset",
            label="Host offset at most",
            help="From its host's centre, in arcsec.",
            hint="arcsec",
            group=CONTEXT,
        ),
    ] = None
    known_kind: Annotated[
        list[str],
        typed.one_of(KNOWN_KINDS),
        Condition(
            "known_kind",
            Comparison.ONE_OF,
            flag="--known-kind",
            label="Known as",
            help="What a catalogue has there: star, AGN or none; may be repeated.",
            choices=lambda: KNOWN_KINDS,
            unknown_as="none",
            group=CONTEXT,
        ),
    ] = []
    tns: Annotated[
        list[str],
        typed.one_of(TNS_STATUSES),
        Condition(
            "tns_status",
            Comparison.ONE_OF,
            flag="--tns",
            label="In TNS",
            help="typed, reported (without a type) or none; may be repeated.",
            choices=lambda: TNS_STATUSES,
            group=CONTEXT,
        ),
    ] = []
    other_kind: Annotated[
        list[str],
        typed.one_of(other_kinds()),
        Condition(
            "other_kind",
            Comparison.ONE_OF,
            flag="--other-kind",
            label="Kind of other",
            help=f"The likeliest, if it is no supernova: {', '.join(other_kinds())}; "
            "may be repeated.",
            choices=other_kinds,
            group=CONTEXT,
        ),
    ] = []

    # What people have said.
    mark: Annotated[
        list[str],
        typed.one_of([*MARKS, UNMARKED]),
        Condition(
            "mark",
            Comparison.ONE_OF,
            flag="--mark",
            label="Marked",
            help="good, junk or none; may be repeated.",
            choices=lambda: (*MARKS, UNMARKED),
            unknown_as=UNMARKED,
            group=TEAM,
        ),
    ] = []
    has_team_type: Annotated[
        bool | None,
        Condition(
            "team_type",
            Comparison.IS_KNOWN,
            flag="--has-team-type",
            label="Typed by your team",
            help="yes or no: whether your team has given it a type.",
            choices=lambda: ("yes", "no"),
            group=TEAM,
        ),
    ] = None
    team_type: Annotated[
        list[Text],
        BeforeValidator(typed.listed),
        Field(max_length=20),
        Condition(
            "team_type",
            Comparison.ONE_OF,
            flag="--team-type",
            label="Your team's type",
            help="As it was written, such as 'SN Ia'; may be repeated.",
            group=TEAM,
        ),
    ] = []
    has_note: Annotated[
        bool | None,
        Condition(
            "latest_note",
            Comparison.IS_KNOWN,
            flag="--has-note",
            label="Has a note",
            help="yes or no: whether your team has written a note on it.",
            choices=lambda: ("yes", "no"),
            group=TEAM,
        ),
    ] = None

    # These test no single fact, and so are no `Condition`.
    as_of: Annotated[float | None, BeforeValidator(typed.time)] = Field(
        None, description="Count ages to this date or MJD, and leave out what appeared later."
    )
    like: Text | None = Field(
        None, description="An object's name. Lists its look-alikes, the most similar first."
    )
    position: Annotated[Text | None, BeforeValidator(typed.position_text)] = Field(
        None, description="RA and Dec together, in degrees or sexagesimal."
    )
    ra: Ra | None = Field(None, description="Degrees, or sexagesimal.")
    dec: Dec | None = Field(None, description="Degrees, or sexagesimal.")
    radius_arcsec: float = Field(2.0, ge=0, le=MAX_RADIUS_ARCSEC)

    @model_validator(mode="after")
    def _check_cone(self) -> Self:
        if (self.ra is None) != (self.dec is None):
            raise ValueError("a cone needs both ra and dec")
        if self.position and self.ra is not None:
            raise ValueError("position: give either that, or ra and dec")
        if "radius_arcsec" in self.model_fields_set and not self.centres:
            raise ValueError("position: a radius needs one")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        with typed.explained():
            return cls(**{key: value for key, value in given.items() if value is not None})

    def changed(self, **values: Any) -> Self:
        """With these values, which are taken as they are."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return cast(Self, self.model_construct(**fields | values))

    @property
    def named(self) -> list[str]:
        """The names of all that is given. A cone in any form is `position`."""
        every = (*self.conditions(), "as_of", *MAP_FIELDS)
        names = [n for n in every if vars(self)[n] not in (None, [], "")]
        return [*names, "position"] if self._own_centre() else names

    def without(self, name: str) -> Self:
        fields = type(self).model_fields
        return self.changed(**{own: fields[own].default for own in fields_of(name)})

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
            for name in ("probability_of", "min_probability", "max_probability"):
                rules[name] = replace(
                    rules[name], fact="probabilities", of_class=self.probability_of
                )
            values["probability_of"] = True  # an object must have such a probability
        given = [(rules[n], values[n]) for n in rules if values[n] not in (None, [], "")]
        return given + self._implied({rule.fact for rule, _ in given})

    def _implied(self, tested: set[str]) -> list[tuple[Condition, Any]]:
        """The conditions that go without saying, given the facts that the others test."""
        implied = []
        if self.trend == "rising" or "rise_rate" in tested:
            implied.append((IS_FRESH, RISING_LAPSES_DAYS))
        if self.infants:
            implied.append((IS_NEW, INFANT_DAYS))
        return implied

    @cached_property
    def centres(self) -> list[tuple[float, float]]:
        """If there are any, the object must be within the radius of one."""
        return self._own_centre()

    def _own_centre(self) -> list[tuple[float, float]]:
        if self.position:
            return [parse_position(self.position)]
        return [] if self.ra is None or self.dec is None else [(self.ra, self.dec)]
