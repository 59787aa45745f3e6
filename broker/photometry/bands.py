"""The one band table. Names are sncosmo's."""

import re
from dataclasses import dataclass

from broker.base.errors import FluxbrokerError

WAVELENGTH_RANGE_AA = (1_000.0, 50_000.0)


@dataclass(frozen=True)
class Band:
    name: str
    wavelength_aa: float
    ab_minus_vega: float | None = None


BANDS = (
    # SVO Filter Profile Service (Rodrigo & Solano 2020), as in the paper's §6.5.
    Band("lsstu", 3751.36),
    Band("lsstg", 4741.64),
    Band("lsstr", 6173.23),
    Band("lssti", 7501.62),
    Band("lsstz", 8679.19),
    Band("lssty", 9711.53),
    # sncosmo's effective wavelengths.
    Band("ztfg", 4813.9),
    Band("ztfr", 6421.8),
    Band("ztfi", 7883.0),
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
    Band("ps1::g", 4810.0),
    Band("ps1::r", 6170.0),
    Band("ps1::i", 7520.0),
    Band("ps1::z", 8660.0),
    Band("ps1::y", 9620.0),
    Band("ps1::w", 6080.0),
    # SNLS's, to the nearest 50 Å.
    Band("megacampsf::g", 4850.0),
    Band("megacampsf::r", 6250.0),
    Band("megacampsf::i", 7700.0),
    Band("megacampsf::z", 8850.0),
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

BY_NAME = {band.name: band for band in BANDS}
_NAME_AT = {band.wavelength_aa: band.name for band in BANDS}

LSST_AA = tuple(BY_NAME[f"lsst{letter}"].wavelength_aa for letter in "ugrizy")
ZTF_AA = tuple(BY_NAME[f"ztf{letter}"].wavelength_aa for letter in "gri")


def wavelength_of(band: str) -> float:
    """The wavelength in Å of a band's name, in any case.

    Bare `ugrizy` are LSST's. A band outside the table goes by its wavelength, as in `6500A`.
    """
    name = band.strip().lower()
    if known := BY_NAME.get(name) or BY_NAME.get(f"lsst{name}"):
        return known.wavelength_aa
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?[aå]", name):
        low, high = WAVELENGTH_RANGE_AA
        if low <= float(match[1]) <= high:
            return float(match[1])
    raise FluxbrokerError(
        f"unknown band {band[:40]!r}: use a wavelength from 1000A to 50000A, "
        f"or one of u, g, r, i, z, y, {', '.join(BY_NAME)}"
    )


def band_name(wavelength_aa: float) -> str:
    """The inverse of `wavelength_of`."""
    return _NAME_AT.get(wavelength_aa) or f"{float(wavelength_aa)!r}".removesuffix(".0") + "A"
