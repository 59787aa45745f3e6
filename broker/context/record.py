"""The `Context` record. Tables, packets, the database, filters and pages all follow its fields."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self, get_args

MAX_REDSHIFT = 10.0  # above any host's; catalogues write 99 for "none"
MAX_TEXT_CHARS = 100

# Where a redshift came from. Any other source is the name of a catalogue of galaxies.
FROM_USER = "user"  # taken to be exact, unless its kind says otherwise
FROM_SURVEY = "survey"  # the host's photometric redshift, as ELAsTiCC or PLAsTiCC gives it
FROM_FINK, FROM_SHERLOCK = "Fink", "Sherlock"  # Sherlock makes Lasair's cross-matches
RESERVED_SOURCES = (FROM_USER, FROM_SURVEY, FROM_FINK, FROM_SHERLOCK)

SPECTROSCOPIC, PHOTOMETRIC = "spectroscopic", "photometric"  # the values of `redshift_kind`
REDSHIFT_FACTS = ("redshift", "redshift_source", "redshift_err", "redshift_kind")  # go together

TEMPLATE_FACTS = {f"lsst{letter}": f"template_{letter}_njy" for letter in "ugrizy"}  # by band

STAR, AGN = "star", "AGN"  # the values of `known_kind`
NUCLEUS_ARCSEC = 1.0  # a source further than this from an AGN may be a supernova in its galaxy

_SOURCES = {source.lower(): source for source in RESERVED_SOURCES}
_NO_TEXT = {"", "nan", "null", "none", "unknown", "n/a", "-", "--", "-999", "-999.0"}


def usable_redshift(value: float | None) -> float | None:
    """None for the ways catalogues say "none": NaN, −9, −999, 99, and PLAsTiCC's Galactic 0."""
    return float(value) if value is not None and 0 < value <= MAX_REDSHIFT else None


def _within(low: float, high: float) -> Callable[[float], float | None]:
    return lambda value: float(value) if low <= value <= high else None


def _positive(value: float) -> float | None:
    return float(value) if 0 < value < math.inf else None


def _magnitude(value: float) -> float | None:
    return float(value) if 0 < value < 40 else None


_flux = _within(-1e12, 1e12)


def _text(value: object) -> str | None:
    spaced = " ".join(str(value).split())
    text = "".join(filter(str.isprintable, spaced))[:MAX_TEXT_CHARS].strip()
    return None if text.lower() in _NO_TEXT else text


def _source(value: object) -> str | None:
    text = _text(value)
    return _SOURCES.get(text.lower(), text) if text else None


def _truth(value: float) -> bool | None:
    return None if math.isnan(value) else bool(value)


def _kind(value: object) -> str | None:
    return {kind.lower(): kind for kind in (STAR, AGN)}.get(str(value).strip().lower())


def _redshift_kind(value: object) -> str | None:
    text = str(value).strip().lower()
    return text if text in (SPECTROSCOPIC, PHOTOMETRIC) else None


def _right_ascension(degrees: float) -> float | None:
    return float(degrees) % 360 if abs(degrees) <= 360 else None


def _as_list(column: Any) -> Any:
    """Python's own numbers are quicker to test than an array's."""
    return column if isinstance(column, list) else column.tolist()


@dataclass(frozen=True)
class Fact:
    """How one field of the record is read and shown."""

    label: str
    usable: Callable[[Any], Any]  # gives None for a placeholder or an impossible value
    style: str = ""  # for `format`
    also_named: tuple[str, ...] = ()  # in tables; the field's own name outranks these


@dataclass(frozen=True)
class Context:
    """What is known of an object beyond its light curve. None means unknown."""

    ra: Annotated[float | None, Fact("RA", _right_ascension, ".5f")] = None
    dec: Annotated[float | None, Fact("Dec", _within(-90, 90), "+.5f")] = None
    redshift: Annotated[
        float | None, Fact("Redshift", usable_redshift, ".3f", also_named=("hostgal_photoz",))
    ] = None
    redshift_source: Annotated[str | None, Fact("Redshift from", _source)] = None
    redshift_err: Annotated[float | None, Fact("Redshift error", usable_redshift, ".3f")] = None
    redshift_kind: Annotated[str | None, Fact("Redshift kind", _redshift_kind)] = None
    # One that the light curve contradicts, with its source and the reason.
    redshift_set_aside: Annotated[str | None, Fact("Redshift set aside", _text)] = None
    # The Milky Way's reddening that is still in the photometry, and so 0 for PLAsTiCC's.
    mwebv: Annotated[float | None, Fact("Milky Way E(B−V)", _within(0, 200), ".3f")] = None

    # What packets say.
    real_bogus: Annotated[
        float | None,
        Fact("Best real-bogus score", _within(0, 1), ".2f", ("drb", "reliability", "rb")),
    ] = None
    nearest_arcsec: Annotated[
        float | None, Fact("Nearest source, arcsec", _within(0, 3600), ".2f", ("distpsnr1",))
    ] = None
    star_score: Annotated[
        float | None, Fact("Its star score", _within(0, 1), ".2f", ("sgscore1",))
    ] = None
    nearest_g_mag: Annotated[
        float | None, Fact("Its g magnitude", _magnitude, ".2f", ("sgmag1",))
    ] = None
    nearest_r_mag: Annotated[
        float | None, Fact("Its r magnitude", _magnitude, ".2f", ("srmag1",))
    ] = None
    nearest_i_mag: Annotated[
        float | None, Fact("Its i magnitude", _magnitude, ".2f", ("simag1",))
    ] = None
    first_seen_mjd: Annotated[
        float | None, Fact("First seen, MJD", _within(15_020, 88_069), ".2f", ("jdstarthist",))
    ] = None
    n_times_seen: Annotated[  # ZTF counts every 3σ detection there
        float | None, Fact("Times seen", _within(0, 1e7), ".0f", ("ndethist",))
    ] = None
    template_flux_njy: Annotated[  # in the band of the latest alert
        float | None, Fact("Template flux, nJy", _flux, ".0f", ("templateflux",))
    ] = None
    # The same for each of Rubin's bands, at the latest detection in it.
    template_u_njy: Annotated[float | None, Fact("Template in u, nJy", _flux, ".0f")] = None
    template_g_njy: Annotated[float | None, Fact("Template in g, nJy", _flux, ".0f")] = None
    template_r_njy: Annotated[float | None, Fact("Template in r, nJy", _flux, ".0f")] = None
    template_i_njy: Annotated[float | None, Fact("Template in i, nJy", _flux, ".0f")] = None
    template_z_njy: Annotated[float | None, Fact("Template in z, nJy", _flux, ".0f")] = None
    template_y_njy: Annotated[float | None, Fact("Template in y, nJy", _flux, ".0f")] = None
    extendedness: Annotated[  # of the latest detection: 0 if it has the size of a point source
        float | None, Fact("Extendedness", _within(0, 1), ".2f")
    ] = None
    motion_arcsec: Annotated[  # from the first detection in the latest packet to its own
        float | None, Fact("Moved by, arcsec", _within(0, 3600), ".2f")
    ] = None
    asteroid_arcsec: Annotated[
        float | None, Fact("Nearest known asteroid, arcsec", _within(0, 3600), ".1f", ("ssdistnr",))
    ] = None

    # What other brokers add.
    parallax_mas: Annotated[  # of a Gaia source within 1″
        float | None, Fact("Parallax, mas", _within(-900, 900), ".2f")
    ] = None
    parallax_err_mas: Annotated[float | None, Fact("Parallax error, mas", _positive, ".2f")] = None
    legacy_star_score: Annotated[  # of a source within 1.5″
        float | None, Fact("Legacy star score", _within(0, 1), ".2f")
    ] = None
    sherlock_class: Annotated[str | None, Fact("Sherlock's class", _text)] = None

    # What catalogues say.
    host_name: Annotated[str | None, Fact("Host", _text)] = None
    host_arcsec: Annotated[float | None, Fact("From the host, arcsec", _within(0, 3600), ".1f")] = (
        None
    )
    known_kind: Annotated[str | None, Fact("Known as", _kind)] = None
    known_as: Annotated[str | None, Fact("Its entry", _text)] = None  # such as "RRAB in VSX"
    tns_name: Annotated[str | None, Fact("TNS name", _text)] = None
    tns_type: Annotated[str | None, Fact("TNS type", _text)] = None  # never given to a network

    # A simulation's position is made up, so the dust map and the catalogues say nothing of it.
    simulated: Annotated[bool | None, Fact("Simulated", _truth)] = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From values as surveys and catalogues write them, placeholders included."""
        return cls._of_usable({n: FACTS[n].usable(v) for n, v in given.items() if v is not None})

    @classmethod
    def _of_usable(cls, known: dict[str, Any]) -> Self:
        if known.get("ra") is None or known.get("dec") is None:  # half a position is none
            known |= {"ra": None, "dec": None}
        if known.get("redshift") is None:
            known |= dict.fromkeys(REDSHIFT_FACTS)
        elif known.get("redshift_source") == FROM_SURVEY:
            known["redshift_kind"] = PHOTOMETRIC
        return cls._from(_UNKNOWN | known)

    @classmethod
    def of_each(
        cls,
        columns: Mapping[str, Any],
        added: Iterable[Mapping[str, Any]] = (),
        common: Mapping[str, Any] = {},
    ) -> list[Self]:
        """`of` for each row of these columns, with the `common` facts.

        `added` may give each row some facts, which count where it has none of its own.
        """
        usable = [map(FACTS[name].usable, _as_list(column)) for name, column in columns.items()]
        rows = [dict(zip(columns, row, strict=True), **common) for row in zip(*usable, strict=True)]
        for known, more in zip(rows, added, strict=False):
            known |= {n: FACTS[n].usable(v) for n, v in more.items() if known.get(n) is None}
        return list(map(cls._of_usable, rows))

    @classmethod
    def in_row(cls, row: Mapping[Any, Any]) -> Self:
        """From a row that has a column for each fact, among others."""
        return cls._from({name: row[name] for name in FACTS})

    @classmethod
    def _from(cls, every_fact: dict[str, Any]) -> Self:
        """A frozen class is slow to set its fields one by one, and each alert makes several."""
        context = object.__new__(cls)
        object.__setattr__(context, "__dict__", every_fact)
        return context

    @property
    def position(self) -> tuple[float, float] | None:
        return None if self.ra is None or self.dec is None else (self.ra, self.dec)

    @property
    def real_position(self) -> tuple[float, float] | None:
        return None if self.simulated else self.position

    @property
    def tns_status(self) -> str:
        return "typed" if self.tns_type else "reported" if self.tns_name else "none"

    @property
    def known(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def has_rough_redshift(self) -> bool:
        """A photo-z that can be far off, unlike any that a model without errors has learnt from."""
        is_told = self.redshift_source in (None, FROM_USER, FROM_FINK, FROM_SHERLOCK)
        return is_told and self.redshift_kind == PHOTOMETRIC

    def for_models(self) -> Self:
        """For the forecaster, and for networks that take a redshift without its error."""
        return self.updated(dict.fromkeys(REDSHIFT_FACTS)) if self.has_rough_redshift else self

    def updated(self, facts: Mapping[str, Any]) -> Self:
        return self._from({**vars(self), **facts})

    def over(self, other: "Context") -> Self:
        """These facts, with the gaps filled from the other's."""
        with_redshift = other if self.redshift is None else self
        redshift = {name: getattr(with_redshift, name) for name in REDSHIFT_FACTS}
        return self._from(vars(other) | self.known | redshift)


FACTS: dict[str, Fact] = {field.name: get_args(field.type)[1] for field in fields(Context)}
FACT_TYPES: dict[str, type] = {
    field.name: get_args(get_args(field.type)[0])[0] for field in fields(Context)
}
_UNKNOWN: dict[str, Any] = dict.fromkeys(FACTS)
NO_CONTEXT = Context()
# PLAsTiCC's fluxes come corrected for the dust that its metadata lists.
PLASTICC_FACTS: dict[str, Any] = {"simulated": True, "mwebv": 0.0}


def described(row: Mapping[str, Any]) -> dict[str, str]:
    """The known facts in a row, as text by their labels."""
    return {
        fact.label: {True: "yes", False: "no"}[value]
        if isinstance(value, bool)
        else format(value, fact.style)
        for name, fact in FACTS.items()
        if (value := row[name]) is not None
    }
