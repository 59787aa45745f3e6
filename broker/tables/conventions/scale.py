"""The unit of a table's fluxes."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Floats
from broker.base.errors import FluxbrokerError
from broker.photometry import units
from broker.tables.conventions.columns import Column, split_unit
from broker.tables.conventions.values import values_of
from broker.tables.rows import Rows
from broker.tables.sheet import Header

_COUNTS = re.compile(r"(?i)|-+|ct|counts?|adu|dn")
_UNIT_KEYS = ("flux_unit", "flux_units")
_ZERO_POINT_KEYS = ("zp", "zpt", "zeropt", "zeropoint", "zero_point", "magzp")
_TOLD_ZERO_POINT = re.compile(r"(?i)zp\s*[=:]?\s*(\d\d?(\.\d+)?)")
_AGREEMENT = 0.01  # of two statements of one unit: zero points are often rounded


class Scale(NamedTuple):
    words: str
    njy_per_unit: Callable[[Rows], Floats | float]
    is_zero_point: bool = False  # which has a magnitude system


def stated_scale(rows: Rows, columns: Mapping[str, Column], header: Header) -> Scale | None:
    """Wherever the table states it. Reading is refused at a row where two statements differ."""
    if not (statements := [*_statements(rows, columns, header)]):
        return _in_unit(rows, unit) if (unit := _unit_in_notes(header)) else None
    (first, *others), flux = statements, columns["flux"].name

    def agreed(rows: Rows) -> Floats | float:
        def refuse(bad: Bools, why: str) -> None:
            if bad.any():
                has_flux = ~np.isnan(values_of(rows, flux)[0])
                rows.refuse(pd.Series(bad & has_flux, rows.frame.index), flux, why)

        factors = first.njy_per_unit(rows)
        refuse(np.isnan(factors), _no_unit(first, columns))
        for other in others:
            refuse(
                np.abs(other.njy_per_unit(rows) / factors - 1) > _AGREEMENT,
                f"has two units: the table states {first.words}, but also {other.words}. "
                "Remove the one that is wrong; nJy have the zero point 31.4, and uJy 23.9",
            )
        return factors

    return first._replace(njy_per_unit=agreed)


def _statements(rows: Rows, columns: Mapping[str, Column], header: Header) -> Iterator[Scale]:
    named = [
        c.unit for c in (columns["flux"], columns["flux_err"]) if not _COUNTS.fullmatch(c.unit)
    ]
    if named:  # the errors may have a unit of their own
        yield _in_unit(rows, named[0])
    if "unit" in columns and not rows.text(columns["unit"].name).str.fullmatch(_COUNTS).all():
        unit = columns["unit"].name
        yield Scale(f"fluxes in the unit in {unit}", lambda rows: _by_row(rows, unit))
    # ZTF's magzpsci belongs to the image, and stays in a table whose fluxes have been converted.
    if "zp" in columns and not (named and columns["zp"].bare == "magzpsci"):
        zp = columns["zp"].name
        words = f"fluxes at the zero point in {zp}"
        yield Scale(words, lambda rows: units.njy_per_count(rows.numbers(zp)), is_zero_point=True)
    if not _COUNTS.fullmatch(stated := header.first_of(*_UNIT_KEYS)):
        yield _in_unit(rows, stated)
    if np.isfinite(zero_point := header.number(*_ZERO_POINT_KEYS)):
        yield at_zero_point(zero_point)


def _no_unit(scale: Scale, columns: Mapping[str, Column]) -> str:
    if scale.is_zero_point:
        return f"has no {columns['zp'].name if 'zp' in columns else 'zp'}; for nJy, write 31.4"
    return "has a unit that is not nJy, uJy, mJy or Jy"


def speaks_of_fluxes(columns: Mapping[str, Column], header: Header) -> bool:
    return bool(columns.keys() & {"zp", "unit"} or header.first_of(*_UNIT_KEYS, *_ZERO_POINT_KEYS))


def flux_errors(rows: Rows, column: Column, njy_per_flux: Floats | float) -> Floats:
    """In the unit of the fluxes, even where their column has another."""
    errors = rows.numbers(column.name)
    if _COUNTS.fullmatch(column.unit):
        return errors
    return errors * (njy_per_unit(rows, column.unit) / njy_per_flux)


def told_scale(flux_unit: str) -> Scale:
    """From what the user says of the tables that state no unit, such as `uJy` or `zp=27.5`."""
    text = str(flux_unit).strip()
    if zero_point := _TOLD_ZERO_POINT.fullmatch(text):
        return at_zero_point(float(zero_point[1]))
    if (factor := units.njy_per_unit(text)) is None:
        raise FluxbrokerError(
            f"{text[:40]!r} is no flux unit: give nJy, uJy, mJy or Jy, "
            "or the zero point of counts, as in zp=27.5"
        )
    return _in_janskys(factor)


def required_scale(rows: Rows, columns: Mapping[str, Column], header: Header) -> Scale:
    """As the table states it, or else as the user has. It is never guessed."""
    if stated := stated_scale(rows, columns, header):
        return stated
    told = None if header.told_flux_unit is None else told_scale(header.told_flux_unit)
    flux = columns["flux"]
    is_counts = flux.unit.strip("-") or flux.bare == "counts"
    if is_counts and not (told and told.is_zero_point):
        raise FluxbrokerError(
            f"{rows.source}: fluxes in counts need a zero point. Add a zp column, or give "
            '--flux-unit zp=27.5 (in Python, flux_unit="zp=27.5") with yours'
        )
    if told is None:
        magnitudes = ". To read the magnitudes instead, remove the flux column" * ("mag" in columns)
        raise FluxbrokerError(
            f"{rows.source} does not state the unit of its fluxes. Give --flux-unit nJy "
            '(in Python, flux_unit="nJy"), or uJy, mJy, Jy, or zp=27.5 for counts at that '
            "zero point. Or name the column by its unit, as in flux_uJy, or add a zp column"
            + magnitudes
        )
    return told


def at_zero_point(zero_point: float) -> Scale:
    words = f"fluxes at zero point {zero_point:g}"
    return Scale(words, lambda _: units.njy_per_count(zero_point), is_zero_point=True)


def njy_per_unit(rows: Rows, unit: str) -> float:
    if (factor := units.njy_per_unit(unit)) is None:
        raise FluxbrokerError(
            f"{rows.source}: fluxes in {unit[:40]!r} cannot be read: "
            "give nJy, uJy, mJy or Jy, or counts with a zp column"
        )
    return factor


def _in_unit(rows: Rows, unit: str) -> Scale:
    return _in_janskys(njy_per_unit(rows, unit))


def _in_janskys(factor: float) -> Scale:
    name = {1.0: "nJy", 1e3: "uJy", 1e6: "mJy", 1e9: "Jy"}[factor]
    return Scale(f"fluxes in {name}", lambda _: factor)


NJY = _in_janskys(1.0)


def _unit_in_notes(header: Header) -> str:
    notes = " ".join(line for line in header.notes if re.search(r"(?i)flux|unit", line))
    words = re.findall(rf"(?i)(?<![^\W_])(?:{units.JANSKY.pattern})\b", notes)
    if len({units.njy_per_unit(f"{prefix}jy") for prefix in words}) > 1:
        return " or ".join(f"{prefix}Jy" for prefix in dict.fromkeys(words))  # and so refused
    return f"{words[0]}Jy" if words else ""


def _by_row(rows: Rows, name: str) -> Floats:
    return np.asarray(rows.each(name, lambda text: text.map(units.njy_per_unit).astype(float)))


def unknown_but_meaningful(names: list[str]) -> str | None:
    """The first of these unread columns that may change what a row means."""
    telling = re.compile(r"upperlim|nondet|islim|zerop|^zp|zp$|mag.*sys|fluxunit")
    harmless = re.compile(r"err|unc|rms|sig|cov|med|^n(um)?nondet")
    bare = {name: split_unit(name).bare for name in names}
    return next(
        (n for n in names if telling.search(bare[n]) and not harmless.search(bare[n])), None
    )
