"""The light in Rubin's template, in each band that has a detection. Each is zero where unknown.

A variable star or a bad subtraction changes by a fraction of that light, and a supernova need not.
"""

import math
from typing import NamedTuple

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled, nogil
from broker.classifier.features.evidence import Evidence
from broker.classifier.features.place import TEMPLATE_RATIOS
from broker.classifier.features.shape import USUAL_PEAK_NJY
from broker.context.record import TEMPLATE_FACTS
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import Columns
from broker.photometry.curves import points_between

STEEPEST_COLOUR = 8.0  # as a power of the wavelength
CLEAR_SNR = 2.0  # against a visit's error; a fainter template has no colour


class Template(NamedTuple):
    least_template_ratio: float  # of any band's template to its brightest detection
    most_template_ratio: float
    template_brightness: float  # of the brightest band
    template_snr: float  # near zero on an empty place
    has_template_colour: float
    template_colour: float  # from the bluest band to the reddest


def measure(evidence: Evidence) -> Floats:
    """`template_flux_njy` stands in for the band of the latest detection."""
    batch, curves = evidence.batch, evidence.measured
    points, bands_aa = curves.points, np.array(LSST_AA)
    by_band = np.column_stack([batch.numbers(fact) for fact in TEMPLATE_FACTS.values()])
    latest_aa = points.wavelength_aa[curves.argmax(points.mjd, points.detected)]
    is_lacking = np.isnan(by_band) & (latest_aa[:, None] == bands_aa)
    by_band = np.where(is_lacking, batch.numbers("template_flux_njy")[:, None], by_band)
    return _templates(points.columns, curves.starts, bands_aa, by_band)


N_FEATURES = len(Template._fields)


@nogil
def _templates(points: Columns, starts: Ints, bands_aa: Floats, template_njy: Floats) -> Floats:
    table = np.empty((N_FEATURES, len(starts) - 1))
    for row in range(len(starts) - 1):
        own = points_between(points, starts, row)
        for i, value in enumerate(_template(own, bands_aa, template_njy[row])):
            table[i, row] = value
    return table


@compiled
def _brightest_detection(points: Columns, band_aa: float) -> int:
    """Of either sign. It is −1 if the band has none."""
    _, wavelength, flux, _, detected = points
    found = -1
    for i in range(len(flux)):
        if detected[i] and wavelength[i] == band_aa:
            found = i if found < 0 or abs(flux[i]) > abs(flux[found]) else found
    return found


@compiled
def _template(points: Columns, bands_aa: Floats, template_njy: Floats) -> Template:
    _, _, flux, err, _ = points
    least, most = math.inf, 0.0
    brightest_njy = top_snr = 0.0
    bluest = reddest = -1
    for band, light_njy in enumerate(template_njy):
        peak = -1 if math.isnan(light_njy) else _brightest_detection(points, bands_aa[band])
        if peak < 0:
            continue
        ratio = light_njy / max(abs(flux[peak]), err[peak])
        ratio = min(max(ratio, TEMPLATE_RATIOS[0]), TEMPLATE_RATIOS[1])
        least, most = min(least, ratio), max(most, ratio)
        brightest_njy = max(brightest_njy, light_njy, err[peak])
        top_snr = max(top_snr, light_njy / err[peak])
        if light_njy > CLEAR_SNR * err[peak]:
            bluest, reddest = band if bluest < 0 else bluest, band
    if most == 0:
        return Template(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    colour = 0.0
    if reddest > bluest:
        gain = math.log(template_njy[reddest] / template_njy[bluest])
        colour = gain / math.log(bands_aa[reddest] / bands_aa[bluest])
    return Template(
        least_template_ratio=math.log10(least),
        most_template_ratio=math.log10(most),
        template_brightness=min(max(math.log10(brightest_njy / USUAL_PEAK_NJY), -3.0), 4.0),
        template_snr=math.asinh(min(top_snr, 1e3)) / 2 - 1,
        has_template_colour=1.0 if reddest > bluest else 0.0,
        template_colour=min(max(colour, -STEEPEST_COLOUR), STEEPEST_COLOUR) / 2,
    )
