"""The one band table. Names are sncosmo's."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from broker.base.errors import FluxbrokerError

WAVELENGTH_RANGE_AA = (1_000.0, 50_000.0)


@dataclass(frozen=True)
class Band:
    name: str
    wavelength_aa: float
    ab_minus_vega: float | None = None


# A wavelength identifies its band in stored points and in trained models, so it never changes.
# Offsets without a source are computed with sncosmo, as those in bands.csv are.
_USUAL_BANDS = (
    # SVO Filter Profile Service (Rodrigo & Solano 2020), as in the paper's §6.5.
    Band("lsstu", 3751.36, 0.66),
    Band("lsstg", 4741.64, -0.09),
    Band("lsstr", 6173.23, 0.15),
    Band("lssti", 7501.62, 0.37),
    Band("lsstz", 8679.19, 0.51),
    Band("lssty", 9711.53, 0.55),
    # sncosmo's effective wavelengths.
    Band("ztfg", 4813.9, -0.10),
    Band("ztfr", 6421.8, 0.18),
    Band("ztfi", 7883.0, 0.42),
    # Blanton & Roweis 2007, Table 1.
    Band("sdssu", 3546.0, 0.91),
    Band("sdssg", 4670.0, -0.08),
    Band("sdssr", 6156.0, 0.16),
    Band("sdssi", 7472.0, 0.37),
    Band("sdssz", 8917.0, 0.54),
    Band("bessellux", 3571.0, 0.79),
    Band("bessellb", 4344.0, -0.09),
    Band("bessellv", 5456.0, 0.02),
    Band("bessellr", 6442.0, 0.21),
    Band("besselli", 7994.0, 0.45),
    Band("2massj", 12355.0, 0.91),
    # Tonry et al. 2012, Table 4.
    Band("ps1::g", 4810.0, -0.08),
    Band("ps1::r", 6170.0, 0.15),
    Band("ps1::i", 7520.0, 0.37),
    Band("ps1::z", 8660.0, 0.51),
    Band("ps1::y", 9620.0, 0.54),
    Band("ps1::w", 6080.0, 0.13),
    # Tonry et al. 2018.
    Band("atlasc", 5330.0),
    Band("atlaso", 6790.0),
    # Wavelengths from SVO; offsets from Breeveld et al. 2011.
    Band("uvot::uvw2", 2085.73, 1.73),
    Band("uvot::uvm2", 2245.78, 1.69),
    Band("uvot::uvw1", 2684.14, 1.51),
    Band("uvot::u", 3520.95, 1.02),
    Band("uvot::b", 4346.25, -0.13),
    Band("uvot::v", 5411.43, -0.01),
)


def _listed_bands() -> list[Band]:
    lines = Path(__file__).with_name("bands.csv").read_text(encoding="utf-8").splitlines()
    rows = (line.split(",") for line in lines if not line.startswith("#"))
    return [Band(name, float(aa), float(offset) if offset else None) for name, aa, offset in rows]


BANDS = (*_USUAL_BANDS, *_listed_bands())
BY_NAME = {band.name: band for band in BANDS}
_NAME_AT = {band.wavelength_aa: band.name for band in BANDS}

LSST_AA = tuple(BY_NAME[f"lsst{letter}"].wavelength_aa for letter in "ugrizy")
ZTF_AA = tuple(BY_NAME[f"ztf{letter}"].wavelength_aa for letter in "gri")

# Letters whose capital matters. Their magnitudes are Vega by custom.
VEGA_LETTERS = {
    "U": "bessellux",
    **{letter: f"bessell{letter.lower()}" for letter in "BVRI"},
    **{"Rc": "bessellr", "Ic": "besselli"},
    **{"J": "2massj", "H": "2massh", "K": "2massks", "Ks": "2massks"},
}
UVOT_NAMES = {f"{uv}{x}": f"uvot::uv{x}" for x in ("w2", "m2", "w1") for uv in ("uv", "")}
_OTHER_NAMES = {
    # sncosmo's own second names.
    **{f"acswf::{x}": x for x in ("f606w", "f775w", "f850lp")},
    **{f"nicmos2::{x}": f"nic{x}" for x in ("f110w", "f160w")},
    **{f"swope2::{x}": f"csp{x}" for x in "ubgri"},
    **{f"swope2::{x}": f"csp{x}s" for x in "yjh"},
    **{"swope2::v": "cspv3014", "swope2::v1": "cspv3009", "swope2::v2": "cspv9844"},
    # The same filter, measured again.
    **{"keplercam::us": "standard::u", "4shooter2::us": "standard::u"},
    **{f"megacam6::{x}": f"megacampsf::{x}" for x in "griz"},
    "megacam6::i2": "megacampsf::y",
    # As observers write them.
    **{x: f"lsst{x}" for x in "ugrizy"},
    **{f"{x}{prime}": f"sdss{x}" for x in "ugriz" for prime in "'\N{PRIME}p"},
    **{f"z{x}": f"ztf{x}" for x in "gri"},
    **{"c": "atlasc", "cyan": "atlasc", "o": "atlaso", "orange": "atlaso"},
    **{"bessellu": "bessellux", "2massk": "2massks"},
    **UVOT_NAMES,
}


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_:./-]", "", name)


_BY_ANY_NAME = BY_NAME | {other: BY_NAME[name] for other, name in _OTHER_NAMES.items()}
# The first of a spelling wins, so that ZTF_g is ztfg and not ztf::g.
_BY_SPELLING = {_squeezed(name): band for name, band in reversed(_BY_ANY_NAME.items())}


def find_band(text: str) -> Band | None:
    """By sncosmo's name in any case, a spelling such as `ZTF_g` or `g-ZTF`, or as in `6500A`.

    Bare `ugrizy` and `Y` are LSST's, and `UBVRI` are Johnson-Cousins.
    """
    text = unicodedata.normalize("NFKC", text).strip()
    if text == "C":  # "clear", and not ATLAS's cyan
        return None
    name = VEGA_LETTERS.get(text, text.lower())
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?[aå]", name):
        low, high = WAVELENGTH_RANGE_AA
        return Band(name, float(match[1])) if low <= float(match[1]) <= high else None
    survey_first = "".join(reversed(re.split(r"[\s_-]", name, maxsplit=1)))
    return (
        _BY_ANY_NAME.get(name)
        or _BY_SPELLING.get(_squeezed(name))
        or _BY_SPELLING.get(survey_first)
    )


def unknown_band(text: str) -> str:
    """The words of a refusal."""
    return (
        f"unknown band {text[:40]!r}: use sncosmo's name, such as ztfg, lsstr, sdssi, ps1::z or "
        "bessellv, or a wavelength from 1000A to 50000A"
    )


def wavelength_of(band: str) -> float:
    """In Å, for any name that `find_band` knows."""
    if (found := find_band(band)) is None:
        raise FluxbrokerError(unknown_band(band))
    return found.wavelength_aa


def band_name(wavelength_aa: float) -> str:
    """The inverse of `wavelength_of`."""
    return _NAME_AT.get(wavelength_aa) or f"{float(wavelength_aa)!r}".removesuffix(".0") + "A"
