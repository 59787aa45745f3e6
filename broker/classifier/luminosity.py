"""The peak absolute magnitude that follows from a light curve and a distance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from broker.classifier.answer import Answer, Basis
from broker.classifier.questions import Questions
from broker.context.record import PHOTOMETRIC, Context
from broker.photometry.cosmology import absolute_magnitude
from broker.photometry.units import MAGNITUDES_PER_FRACTION

PECULIAR_REDSHIFT = 0.001  # galaxies move at about 300 km/s
USUAL_PHOTO_Z_ERROR = 0.03  # times 1 + z, for one that states none


class Luminosity(NamedTuple):
    absolute_magnitude: float | None = None
    absolute_magnitude_err: float | None = None
    absolute_magnitude_basis: str | None = None


class _Redshift(NamedTuple):
    value: float
    error: float
    basis: Basis


def luminosities(answers: Sequence[Answer], batch: Questions) -> list[Luminosity]:
    """Of each brightest detection so far, in whichever band. Only a likely transient has one.

    It is corrected for the Milky Way's dust, and by 2.5 log(1 + z) for the stretching of the band.
    """
    curves = batch.without_dust
    points = curves.points
    has_magnitude = points.detected & (points.flux_njy > points.flux_err_njy)
    peaks = curves.argmax(points.flux_njy, among=has_magnitude).tolist()
    return [
        _luminosity(float(points.flux_njy[peak]), float(points.flux_err_njy[peak]), redshift)
        if answer.forecast_as and peak >= 0 and (redshift := _best_redshift(answer, context))
        else Luminosity()
        for answer, context, peak in zip(answers, batch.contexts, peaks, strict=True)
    ]


def _luminosity(peak_njy: float, peak_err_njy: float, redshift: _Redshift) -> Luminosity:
    redshift_error = math.hypot(redshift.error, PECULIAR_REDSHIFT)
    # The luminosity goes nearly as the square of the redshift.
    relative_error = math.hypot(peak_err_njy / peak_njy, 2 * redshift_error / redshift.value)
    return Luminosity(
        absolute_magnitude=absolute_magnitude(peak_njy, redshift.value),
        absolute_magnitude_err=MAGNITUDES_PER_FRACTION * relative_error,
        absolute_magnitude_basis=redshift.basis.value,
    )


def _best_redshift(answer: Answer, context: Context) -> _Redshift | None:
    """The estimate outranks a photo-z, since the network has weighed that already."""
    told, error = context.redshift, context.redshift_err
    if told is not None and context.redshift_kind != PHOTOMETRIC:
        return _Redshift(told, error or 0.0, Basis.MEASURED)
    if answer.is_likely_supernova and answer.z_estimate and answer.z_estimate_err is not None:
        return _Redshift(answer.z_estimate, answer.z_estimate_err, Basis.ESTIMATE)
    if told is not None:
        return _Redshift(told, error or USUAL_PHOTO_Z_ERROR * (1 + told), Basis.PHOTO_Z)
    return None
