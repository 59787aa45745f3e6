"""Distances of type Ia supernovae: a SALT3 fit, the usual cuts, and Tripp's (1998) formula."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.base.parallel import ordered_map
from broker.classifier.questions import Question
from broker.context.cones import unit_vectors
from broker.context.record import PHOTOMETRIC, Context
from broker.photometry.bands import band_name
from broker.photometry.cleaning import clean
from broker.photometry.cleaning.nights import MAD_TO_SIGMA, by_night
from broker.photometry.curve import LightCurve
from broker.photometry.units import MAGNITUDES_PER_FRACTION
from broker.studies.salt_files import MODEL_FILES, MODEL_NAME, salt_folder

if TYPE_CHECKING:
    from broker.studies.salt import Fitter

# These are fixed, so that an object's distance does not depend on the rest of its sample.
ALPHA, BETA, ABSOLUTE_MAGNITUDE = 0.14, 3.1, -19.10
MAGNITUDE_AT_UNIT_X0 = 10.635  # SNANA's convention for mB
INTRINSIC_SCATTER = 0.1
HUBBLE_CONSTANT, MATTER_DENSITY = 70.0, 0.3

LIGHT_KM_S, PECULIAR_KM_S = 299_792.458, 250.0
# The Sun's motion against the microwave background (Planck 2018), and its RA and Dec.
SUN_KM_S, SUN_APEX_DEGREES = 369.82, (167.942, -6.944)

OK = "ok"
_PARAMETERS = ("t0", "x0", "x1", "c")
_FIT_COLUMNS = [
    *(f"{name}{suffix}" for name in _PARAMETERS for suffix in ("", "_err")),
    *(f"cov_{first}_{second}" for first, second in combinations(_PARAMETERS, 2)),
    *("chi2", "n_fitted", "n_bands", "first_phase", "last_phase", "max_snr"),
]


class Cut(NamedTuple):
    status: str  # of an object that fails this one first
    needs: str
    passes: Callable[[pd.DataFrame], Any]


CUTS = (
    Cut("no_redshift", "A redshift", lambda t: t["z_helio"].notna()),
    Cut("dusty", "Milky Way E(B−V) under 0.3", lambda t: ~(t["mwebv"] >= 0.3)),
    Cut("light_in_template", "No sign of its light in the template", lambda t: t["lift_njy"] == 0),
    Cut(
        "too_few_points",
        "Five points, and two bands at 5σ",
        lambda t: ~((t["n_fitted"] < 5) | (t["n_bands"] < 2)),
    ),
    Cut("fit_failed", "A fit that converges", lambda t: t["x0"].notna()),
    Cut(
        "poor_coverage",
        "A point before day +5, and one after day +10",
        lambda t: (t["first_phase"] < 5) & (t["last_phase"] > 10),
    ),
    Cut(
        "poorly_measured",
        "Errors under 1 in x1, and under 2 days in t0",
        lambda t: (t["x1_err"] < 1) & (t["t0_err"] < 2),
    ),
    Cut("stretch", "x1 within ±3", lambda t: t["x1"].abs() < 3),
    Cut("colour", "c within ±0.3", lambda t: t["c"].abs() < 0.3),
)


@dataclass(frozen=True)
class Distances:
    table: pd.DataFrame  # by object id
    model: str
    points_without_passband: dict[str, int]  # by band


def measured_points(curve: LightCurve) -> LightCurve:
    """One for each night and band, without flagged points, outliers and bare limits."""
    points = by_night(curve.unflagged()).without(clean(curve).wild.epochs)
    return points[points.flux_njy != 0]


def distances_of(
    objects: Mapping[str, Question],
    salt_files: str | Path | None = None,
    workers: int = 1,
    on_progress: Callable[[int, int], None] | None = None,
) -> Distances:
    """Only the redshifts in the contexts are used. The model's estimate comes from brightness."""
    from broker.studies.salt import Fitter

    folder = salt_folder(salt_files)
    fitter, rows = Fitter(folder), []
    for row in ordered_map(lambda one: _row(fitter, one), objects.values(), workers):
        rows.append(row)
        if on_progress:
            on_progress(len(rows), len(objects))
    columns = ["z_helio", "z_cmb", "z_err", "mwebv", "lift_njy", *_FIT_COLUMNS]
    table = pd.DataFrame(rows, pd.Index(list(objects), dtype=str), columns, float)
    bands = (aa for curve, _ in objects.values() for aa in curve.wavelength_aa.tolist())
    lacking = {band_name(aa): n for aa, n in Counter(bands).items() if aa not in fitter.passbands}
    digest = hashlib.sha256(b"".join((folder / name).read_bytes() for name in MODEL_FILES))
    name = MODEL_NAME if salt_files is None else "your own SALT3"
    return Distances(_standardised(table), f"{name} ({digest.hexdigest()[:12]})", lacking)


def _row(fitter: "Fitter", question: Question) -> dict[str, Any]:
    curve, context = question
    if (redshift := context.redshift) is None:
        return {}
    is_rough = context.redshift_kind == PHOTOMETRIC
    return {
        "z_helio": redshift,
        "z_cmb": _in_cmb_frame(redshift, context),
        "z_err": context.redshift_err or (np.nan if is_rough else 0.0),
        "mwebv": context.mwebv,
        "lift_njy": clean(curve).lift_njy,
        **(fitter.fit(measured_points(curve), redshift, context.mwebv or 0.0) or {}),
    }


def _in_cmb_frame(redshift: float, context: Context) -> float:
    if context.real_position is None:
        return redshift
    cosine = unit_vectors(*context.real_position)[0] @ unit_vectors(*SUN_APEX_DEGREES)[0]
    return float((1 + redshift) / (1 - cosine * SUN_KM_S / LIGHT_KM_S) - 1)


def expected_modulus(z_cmb: Floats, z_helio: Floats) -> Floats:
    """For flat ΛCDM. It is NaN where a redshift is unknown or not positive."""
    from astropy.cosmology import FlatLambdaCDM

    cosmology, moduli = FlatLambdaCDM(HUBBLE_CONSTANT, MATTER_DENSITY), np.full(len(z_cmb), np.nan)
    if (is_known := z_cmb > 0).any():
        moduli[is_known] = cosmology.distmod(z_cmb[is_known]).value
    return np.asarray(moduli + 5 * np.log10((1 + z_helio) / (1 + z_cmb)))


def _standardised(fits: pd.DataFrame) -> pd.DataFrame:
    status = np.select([~cut.passes(fits) for cut in CUTS], [cut.status for cut in CUTS], OK)
    per_x0 = -MAGNITUDES_PER_FRACTION / fits["x0"]
    slopes = {"x0": per_x0, "x1": ALPHA, "c": -BETA}
    variance = sum((slope * fits[f"{name}_err"]) ** 2 for name, slope in slopes.items())
    for first, second in combinations(slopes, 2):
        variance += 2 * slopes[first] * slopes[second] * fits[f"cov_{first}_{second}"]
    z_cmb, z_err = fits["z_cmb"], np.hypot(fits["z_err"], PECULIAR_KM_S / LIGHT_KM_S)
    # The slope of an empty universe's modulus, as in Kessler et al. 2009.
    from_redshift = 2 * MAGNITUDES_PER_FRACTION * z_err * (1 + z_cmb) / (z_cmb * (1 + z_cmb / 2))
    m_b = MAGNITUDE_AT_UNIT_X0 - 2.5 * np.log10(fits["x0"])
    mu = (m_b + ALPHA * fits["x1"] - BETA * fits["c"] - ABSOLUTE_MAGNITUDE).where(status == OK)
    first_columns = {
        "fit_status": status,
        "mu": mu,
        "mu_err": np.sqrt(variance + INTRINSIC_SCATTER**2 + from_redshift**2).where(status == OK),
        "mu_residual": mu - expected_modulus(z_cmb.to_numpy(), fits["z_helio"].to_numpy()),
        "z_cmb": z_cmb,
        "mB": m_b,
        "mB_err": -per_x0 * fits["x0_err"],
    }
    counts = dict.fromkeys(("n_fitted", "n_bands"), "Int64")
    return pd.DataFrame(first_columns).join(fits[_FIT_COLUMNS].astype(counts))


def robust_scatter(residuals: pd.Series) -> float:
    """The median absolute deviation, scaled to a Gaussian's σ."""
    return float(MAD_TO_SIGMA * (residuals - residuals.median()).abs().median())
