"""Which sky map someone wants searched, and how. It is a part of every `Selection`."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from broker.base.errors import FluxbrokerError
from broker.photometry.times import CALENDAR_MJD, parse_time

if TYPE_CHECKING:  # numpy is too slow to load for `--help`
    from broker.objects.events import Event

MAP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
ANY_EVENT, ANY_MOCK = "any", "any-mock"  # each stands for many stored maps
USUAL_LEVEL = 0.9
USUAL_DAYS = 14.0  # a kilonova has faded by then, even for a survey that comes late


def _name_or_path(value: object) -> str | Path | None:
    """Text is only ever the name of a stored map, so no web request can name a file."""
    if value is None or isinstance(value, Path):
        return value
    if not (isinstance(value, str) and MAP_NAME.fullmatch(value.strip())):
        raise ValueError("give the name of a stored map")
    return value.strip()


def file_or_name(value: object) -> object:
    """For what this machine's own user gives, to whom text may also be a file."""
    if not isinstance(value, str):
        return value
    is_name = MAP_NAME.fullmatch(value.strip()) and not Path(value).is_file()
    return value if is_name else Path(value).expanduser()


def with_own_file(conditions: Mapping[str, Any]) -> dict[str, Any]:
    """For the command line and Python, and never for the web."""
    return {**conditions, "skymap": file_or_name(conditions.get("skymap"))}


def event_mjd_of(value: object) -> float | None:
    """A date alone cannot say what came after the event."""
    if value in (None, ""):
        return None
    if parse_time(str(value)) + 0.5 < parse_time(str(value), end_of_day=True):
        raise FluxbrokerError("give the event's time of day too, as in 2017-08-17T12:41:04")
    if not CALENDAR_MJD[0] < (mjd := parse_time(str(value))) < CALENDAR_MJD[1]:
        raise FluxbrokerError("give the event's time between the years 1900 and 2100")
    return mjd


def _event_time(value: object) -> float | None:
    try:
        return event_mjd_of(value)
    except FluxbrokerError as error:
        raise ValueError(str(error)) from None


Share = Annotated[float | None, Field(ge=0, le=1)]


class MapField(NamedTuple):
    """Its flag on the command line is its name."""

    label: str  # on the web page
    hint: str
    help: str


MAP_FIELDS = {
    "skymap": MapField(
        "Event",
        "none",
        f"A stored map's name, or `{ANY_EVENT}` for all recent events. Keeps what first appeared "
        "in its region after the event, best first.",
    ),
    "credible_level": MapField(
        "Credible level", f"{USUAL_LEVEL}", f"Of the map's region, 0 to 1. Default: {USUAL_LEVEL}."
    ),
    "within_days": MapField(
        "Days after, at most",
        f"{USUAL_DAYS:g}",
        f"The most days from the event until it was first seen. Default: {USUAL_DAYS:g}.",
    ),
    "event_time": MapField(
        "Time of the event", "the map's", "In UTC, or as an MJD. Default: the map's own."
    ),
    "min_kilonova_chance": MapField(
        "Kilonova at least", "0 to 1", "By the model, 0 to 1. One with no class yet passes."
    ),
    "max_distance_sigma": MapField(
        "Distance within",
        "σ",
        "How far its redshift may be from the map's distance, in σ. One with none passes.",
    ),
    "min_neutron_star": MapField(
        "Neutron star at least",
        "0 to 1",
        "Skip events that were less likely than this to have a neutron star.",
    ),
}


def _described(name: str, **limits: Any) -> Any:
    return Field(None, description=MAP_FIELDS[name].help, **limits)


class MapChoice(BaseModel):
    skymap: Annotated[
        str | Path | None, PlainValidator(_name_or_path), WithJsonSchema({"type": "string"})
    ] = _described("skymap")
    credible_level: float | None = _described("credible_level", gt=0, le=1)
    within_days: float | None = _described("within_days", gt=0, le=3650)
    event_time: Annotated[float | None, BeforeValidator(_event_time)] = _described("event_time")
    min_kilonova_chance: Share = _described("min_kilonova_chance")
    max_distance_sigma: float | None = _described("max_distance_sigma", gt=0)
    min_neutron_star: Share = _described("min_neutron_star")

    @model_validator(mode="after")
    def _check_map(self) -> Self:
        given = [name for name in MAP_FIELDS if getattr(self, name) is not None]
        if given and self.skymap is None:
            raise ValueError(f"{given[0]}: it needs a sky map")
        if self.event_time and self.names_many_maps:
            raise ValueError("event_time: it needs a single sky map")
        return self

    @property
    def names_many_maps(self) -> bool:
        return str(self.skymap).lower() in (ANY_EVENT, ANY_MOCK) and isinstance(self.skymap, str)

    @property
    def level(self) -> float:
        return self.credible_level or USUAL_LEVEL

    @property
    def days(self) -> float:
        return self.within_days or USUAL_DAYS

    @cached_property
    def event_in_file(self) -> "Event":
        """Read once: a worker goes on with it, whatever becomes of the file."""
        from broker.objects.events import Event
        from broker.tables.skymaps import read_map

        assert isinstance(self.skymap, Path)
        sky, event_mjd = read_map(self.skymap)
        if (mjd := self.event_time or event_mjd) is None:
            raise no_time_in(self.skymap)
        return Event(self.skymap.name, mjd, sky)


def no_time_in(source: object) -> FluxbrokerError:
    return FluxbrokerError(
        f"{source} does not say when its event was, in MJD-OBS or DATE-OBS: give the time with "
        "--event-time or event_time, as in 2017-08-17T12:41:04"
    )
