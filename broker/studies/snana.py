"""A sample in SNANA's formats: a table of fits for BBC, and photometry to fit again."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broker.base.release import RELEASE
from broker.classifier.questions import Question
from broker.context.record import PHOTOMETRIC
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.photometry.units import njy_per_count
from broker.studies.distances import LIGHT_KM_S, PECULIAR_KM_S, measured_points
from broker.tables.formats.snana import SIMULATED, USUAL_DETECTION_BIT, ZERO_POINT

FITS_FILE = "SALT3.FITRES"
UNKNOWN = -9
# SNANA adds this to every magnitude of a SALT model (MAG_OFFSET), and sncosmo does not.
MAGNITUDE_OFFSET = 0.27


class Survey(NamedTuple):
    name: str
    number: int  # in SNANA's SURVEY.DEF
    letters: str


_SURVEYS = {  # by how the names of their bands start
    "sdss": Survey("SDSS", 1, "ugriz"),
    "megacampsf::": Survey("SNLS", 4, "griz"),
    "des": Survey("DES", 10, "griz"),
    "lsst": Survey("LSST", 12, "ugrizY"),
    "ps1::": Survey("PS1MD", 15, "grizy"),
    "ztf": Survey("ZTF_MSIP", 17, "gri"),
}
_BANDS = {
    f"{start}{letter.lower()}": (survey, letter)
    for start, survey in _SURVEYS.items()
    for letter in survey.letters
}


def write(objects: pd.DataFrame, questions: Mapping[str, Question], folder: Path) -> None:
    """SNANA keeps each survey apart, so an object has only the points of its main one."""
    folder.mkdir()
    files, survey_numbers = defaultdict(list), []
    objects = objects.assign(snid=_snids(objects["object_id"]))
    for row in objects.to_dict("records"):
        question = questions[row["object_id"]]
        survey, lines = _photometry(row, question, measured_points(question.curve))
        survey_numbers.append(survey.number if survey else 0)
        if survey:
            files[survey.name].append(f"{row['snid']}.dat")
            _write_lines(folder / survey.name / files[survey.name][-1], lines)
    for name, own in files.items():
        _write_lines(folder / name / f"{name}.LIST", own)
        about = ["DOCUMENTATION:", f"  PURPOSE: a sample chosen by {RELEASE}", "DOCUMENTATION_END:"]
        _write_lines(folder / name / f"{name}.README", about)
    fits = _fits(objects.assign(survey=survey_numbers).dropna(subset="mu_err"))
    rows = (" ".join(["SN:", *map(_cell, row)]) for row in fits.itertuples(index=False))
    note = f"# SALT3 fits by {RELEASE}. Selection biases are not corrected."
    _write_lines(folder / FITS_FILE, [note, " ".join(["VARNAMES:", *fits.columns]), *rows])


def _snids(ids: pd.Series) -> list[str]:
    """An id that is no short, plain word gives way to its row's number in `objects.csv`."""
    n_alike = Counter(ids.str.lower())
    is_plain = re.compile(r"(?!row-)[A-Za-z0-9][\w+.-]{0,38}", re.ASCII | re.IGNORECASE).fullmatch
    return [
        name if is_plain(name) and n_alike[name.lower()] == 1 else f"row-{number}"
        for number, name in enumerate(ids, start=1)
    ]


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _cell(value: Any) -> str:
    return (
        str(UNKNOWN)
        if pd.isna(value)
        else f"{value:.9g}"
        if isinstance(value, float)
        else str(value)
    )


def _photometry(
    row: dict[str, Any], question: Question, points: LightCurve
) -> tuple[Survey | None, list[str]]:
    bands = [_BANDS.get(band_name(wavelength_aa)) for wavelength_aa in points.wavelength_aa]
    if not (counts := Counter(band[0] for band in bands if band)):
        return None, []
    survey, unit_njy = counts.most_common(1)[0][0], float(njy_per_count(ZERO_POINT))
    observations = [
        f"OBS: {mjd:.5f} {band[1]} VOID {flux / unit_njy:.6g} {err / unit_njy:.6g} "
        f"{USUAL_DETECTION_BIT * int(is_detected)}"
        for band, mjd, _, flux, err, is_detected in zip(bands, *points.columns, strict=True)
        if band and band[0] == survey
    ]
    is_rough = row["redshift_kind"] == PHOTOMETRIC
    # Readers tell a photometric redshift by its error, so one that has none is given only as such.
    error = row["redshift_err"] if is_rough else np.nan_to_num(row["redshift_err"])
    redshift = f"{_cell(row['redshift'])} +- {_cell(error)}"
    best = {
        "REDSHIFT_HELIO": redshift,
        "REDSHIFT_FINAL": f"{_cell(row['z_cmb'])} +- {_cell(error)}",
    }
    header = {
        "SURVEY": survey.name,
        "SNID": row["snid"],
        "FILTERS": survey.letters,
        "FAKE": SIMULATED if question.context.simulated else 0,
        **{key: row[key.lower()] for key in ("RA", "DEC", "MWEBV") if pd.notna(row[key.lower()])},
        **(best if pd.notna(row["redshift"]) and pd.notna(error) else {}),
        **({"HOSTGAL_PHOTOZ": redshift} if is_rough else {}),
        **({"PEAKMJD": row["t0"]} if pd.notna(row["t0"]) else {}),
        "PHOTFLAG_DETECT": USUAL_DETECTION_BIT,
        "NOBS": len(observations),
        "NVAR": 6,
        "VARLIST": "MJD FLT FIELD FLUXCAL FLUXCALERR PHOTFLAG",
    }
    return survey, [*(f"{k}: {_cell(v)}" for k, v in header.items()), *observations, "END:"]


def _fits(good: pd.DataFrame) -> pd.DataFrame:
    """Under the names that SALT2mu reads, with x0 and mB on SNANA's scale."""
    scale, z_err = 10 ** (0.4 * MAGNITUDE_OFFSET), good["redshift_err"].fillna(0.0)
    columns = {
        "CID": good["snid"],
        "IDSURVEY": good["survey"],
        "TYPE": 0,
        "FIELD": "VOID",
        "zHEL": good["redshift"],
        "zHELERR": z_err,
        "zCMB": good["z_cmb"],
        "zCMBERR": z_err,
        "zHD": good["z_cmb"],
        "zHDERR": np.hypot(z_err, PECULIAR_KM_S / LIGHT_KM_S),
        "VPEC": 0,
        "VPECERR": PECULIAR_KM_S,
        "IS_PHOTOZ": (good["redshift_kind"] == PHOTOMETRIC).astype(int),
        "MWEBV": good["mwebv"],
        "SNRMAX1": good["max_snr"],
        "PKMJD": good["t0"],
        "PKMJDERR": good["t0_err"],
        "x0": scale * good["x0"],
        "x0ERR": scale * good["x0_err"],
        "mB": good["mB"] - MAGNITUDE_OFFSET,
        "mBERR": good["mB_err"],
        "x1": good["x1"],
        "x1ERR": good["x1_err"],
        "c": good["c"],
        "cERR": good["c_err"],
        "COV_x1_c": good["cov_x1_c"],
        "COV_x1_x0": scale * good["cov_x0_x1"],
        "COV_c_x0": scale * good["cov_x0_c"],
        "NDOF": good["n_fitted"] - 4,
        "FITCHI2": good["chi2"],
        "PROB_IA": good["probability"],
    }
    return pd.DataFrame(columns)
