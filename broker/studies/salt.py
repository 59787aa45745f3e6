"""Fit SALT3 (Kenworthy et al. 2021) to a light curve. Only this module speaks to sncosmo."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import sncosmo
from astropy.table import Table
from sncosmo.fitting import DataQualityError

from broker.base.errors import FluxbrokerError
from broker.photometry.curve import LightCurve
from broker.photometry.peak import main_peak
from broker.photometry.units import DETECTION_SNR, NJY_ZERO_POINT
from broker.studies.salt_files import passband_files

PARAMETERS = ("t0", "x0", "x1", "c")
# In the supernova's frame.
PHASES_DAYS, WAVELENGTHS_AA = (-15.0, 45.0), (3_000.0, 8_000.0)
PEAK_GUESS_DAYS = 30.0  # the true peak is no further than this from the brightest point
BOUNDS = {"x1": (-6.0, 6.0), "c": (-1.0, 2.0)}
LEAST_TRANSMISSION = 1e-3  # of a passband's highest: its faint tails would leave the model's range

Fit = dict[str, Any]  # cells of a sample's table


class Fitter:
    def __init__(self, folder: Path) -> None:
        try:
            source = sncosmo.SALT3Source(modeldir=str(folder))
            self.passbands = {
                wavelength_aa: sncosmo.read_bandpass(path, trim_level=LEAST_TRANSMISSION)
                for wavelength_aa, path in passband_files(folder).items()
            }
        except (ValueError, IndexError, KeyError) as error:
            raise FluxbrokerError(f"cannot read the SALT3 files in {folder}: {error}") from None
        self._model = sncosmo.Model(source, [sncosmo.F99Dust()], ["mw"], ["obs"])

    def fit(self, points: LightCurve, redshift: float, mwebv: float) -> Fit | None:
        """Fit measured fluxes at a fixed redshift. Returns None if that fails.

        With too few points or bands it does not try, and gives only their numbers.
        """
        self._model.set(z=redshift, mwebv=mwebv)
        points = points[np.isin(points.wavelength_aa, self._bands_in_range(redshift))]
        if len(points):
            peak_mjd = points.mjd[main_peak(points.mjd, points.flux_njy, points.flux_err_njy)]
            points = points[_in_phases((points.mjd - peak_mjd) / (1 + redshift), PEAK_GUESS_DAYS)]
        if len(points) <= len(PARAMETERS) or _n_seen_bands(points) < 2:
            return {"n_fitted": len(points), "n_bands": _n_seen_bands(points)}
        reach_days = PEAK_GUESS_DAYS * (1 + redshift)
        try:
            with warnings.catch_warnings(action="ignore"):  # the minimiser tries absurd values
                result, _ = sncosmo.fit_lc(
                    self._table(points),
                    self._model,
                    PARAMETERS,
                    bounds=BOUNDS | {"t0": (peak_mjd - reach_days, peak_mjd + reach_days)},
                    phase_range=PHASES_DAYS,
                    modelcov=True,
                )
        except (DataQualityError, RuntimeError, ValueError, ZeroDivisionError):
            return None
        if not result.success or result.covariance is None or result.parameters[2] <= 0:
            return None
        return _cells(result, points[result.data_mask], redshift)

    def _bands_in_range(self, redshift: float) -> list[float]:
        bluest_aa, reddest_aa = WAVELENGTHS_AA
        return [
            wavelength_aa
            for wavelength_aa, band in self.passbands.items()
            if bluest_aa < band.wave_eff / (1 + redshift) < reddest_aa
            and self._model.bandoverlap(band)
        ]

    def _table(self, points: LightCurve) -> Table:
        return Table(
            {
                "time": points.mjd,
                "band": np.array([self.passbands[aa] for aa in points.wavelength_aa], object),
                "flux": points.flux_njy,
                "fluxerr": points.flux_err_njy,
                "zp": np.full(len(points), NJY_ZERO_POINT),
                "zpsys": np.full(len(points), "ab"),
            }
        )


def _in_phases(days: Any, margin_days: float) -> Any:
    return (days > PHASES_DAYS[0] - margin_days) & (days < PHASES_DAYS[1] + margin_days)


def _n_seen_bands(points: LightCurve) -> int:
    return len(set(points.wavelength_aa[points.flux_njy > DETECTION_SNR * points.flux_err_njy]))


def _cells(result: Any, fitted: LightCurve, redshift: float) -> Fit:
    values = dict(zip(result.param_names, result.parameters, strict=True))
    cells: Fit = {}
    for i, name in enumerate(PARAMETERS):
        cells |= {name: values[name], f"{name}_err": np.sqrt(abs(result.covariance[i, i]))}
        cells |= {f"cov_{PARAMETERS[k]}_{name}": result.covariance[k, i] for k in range(i)}
    phases = (fitted.mjd - values["t0"]) / (1 + redshift)
    return cells | {
        "chi2": result.chisq,
        "n_fitted": len(fitted),
        "n_bands": _n_seen_bands(fitted),
        "first_phase": phases.min(initial=np.inf),
        "last_phase": phases.max(initial=-np.inf),
        "max_snr": (fitted.flux_njy / fitted.flux_err_njy).max(initial=0),
    }
