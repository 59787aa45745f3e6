"""An alert's three images, made small enough to keep: eight bits a pixel, ready to show."""

import math
import re
from typing import NamedTuple

import numpy as np

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.container import inflate
from broker.base.arrays import Array, Floats
from broker.photometry.cleaning.nights import MAD_TO_SIGMA

MAX_SIDE = 63  # pixels; of a larger image, the middle is kept
MAX_FILE_BYTES = 4 * 2**20
DARKEST_SIGMAS, SOFTENING_SIGMAS, LEAST_TOP_SIGMAS = 2.5, 3.0, 12.0
# ZTF's have no coordinates. The first row is north, and the first column east.
ZTF_MATRIX = (-1.01, 0.0, 0.0, -1.01)
ZTF_REACH = 31  # pixels on each side of the source's, unless the chip ends sooner

# FITS has cards of 80 characters, and starts its data at the next whole block.
_HEADER = re.compile(rb"SIMPLE  =.{71}(?:.{80}){0,500}?END {77}")
_NUMBER = re.compile(rb"(?=([A-Z0-9_]+) *= *([-+.0-9Ee]+)[ /]|).{80}")
_BLOCK_BYTES = 2_880
_PIXELS = {-32.0: ">f4", -64.0: ">f8"}


class Cutouts(NamedTuple):
    mjd: float
    wavelength_aa: float
    width: int
    # From a step in column and row to arcseconds east (the first two) and north.
    matrix: list[float]
    centre: list[float]  # the source's column and row, from 0
    science: bytes
    template: bytes
    difference: bytes


def cutouts_of(alert: Alert) -> Cutouts | None:
    """None if they cannot be read: that is no reason to refuse an alert."""
    try:
        return _read(alert)
    except (Unreadable, KeyError, ValueError, OverflowError):
        return None


def _read(alert: Alert) -> Cutouts | None:
    (header, *_), images = zip(*map(_first_image, (alert.cutouts or ())[:3]), strict=True)
    height, width = images[0].shape
    if any(image.shape != (height, width) for image in images):
        return None
    if "PC1_1" in header:
        pairs = [(i, j) for i in (1, 2) for j in (1, 2)]
        matrix = [3600 * header[f"CDELT{i}"] * header.get(f"PC{i}_{j}", 0.0) for i, j in pairs]
        column, row = header["CRPIX1"] - 1, header["CRPIX2"] - 1
    elif alert.survey == "ztf" and alert.cutouts:
        chip_column, chip_row = alert.cutouts.chip_pixel or (math.nan, math.nan)
        matrix = list(ZTF_MATRIX)
        column, row = _ztf_place(width, chip_column), _ztf_place(height, chip_row)
    else:
        return None
    pixel_area = abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
    if not (1e-4 < pixel_area < 1e3 and 0 <= column < width and 0 <= row < height):
        return None
    left, top = (max(round(middle) - MAX_SIDE // 2, 0) for middle in (column, row))
    with np.errstate(all="ignore"):
        kept = [one[top : top + MAX_SIDE, left : left + MAX_SIDE].astype(float) for one in images]
        science, template, difference = (_stretched(image.ravel()).tobytes() for image in kept)
    return Cutouts(
        mjd=alert.mjd,
        wavelength_aa=alert.wavelength_aa,
        width=kept[0].shape[1],
        matrix=matrix,
        centre=[column - left, row - top],
        science=science,
        template=template,
        difference=difference,
    )


def _ztf_place(n_pixels: int, on_chip: float) -> float:
    """The source's place along one side. NaN if that side was cut, and nothing says where."""
    if n_pixels > 2 * ZTF_REACH:
        return (n_pixels - 1) / 2
    if math.isnan(on_chip):
        return math.nan
    is_cut_at_the_start = on_chip <= 2 * ZTF_REACH
    return float(n_pixels - 1 - ZTF_REACH if is_cut_at_the_start else ZTF_REACH)


def _first_image(file: memoryview) -> tuple[dict[str, float], Array]:
    """With its header's numbers. astropy would take longer for these than the whole alert does."""
    data = inflate("gzip", bytes(file), MAX_FILE_BYTES) if bytes(file[:2]) == b"\x1f\x8b" else file
    if (cards := _HEADER.match(data)) is None:
        raise Unreadable("the cutout is no FITS file")
    header = {name.decode(): float(value) for name, value in _NUMBER.findall(cards[0]) if name}
    width, height = int(header["NAXIS1"]), int(header["NAXIS2"])
    if header["NAXIS"] != 2 or min(width, height) < 1:
        raise Unreadable("the cutout is no image")
    start = -(-cards.end() // _BLOCK_BYTES) * _BLOCK_BYTES
    pixels = np.frombuffer(data, _PIXELS[header["BITPIX"]], width * height, start)
    return header, pixels.reshape(height, width)


def _median(values: Floats) -> float:
    """numpy sorts with vector instructions, so this takes a third of the time of its `median`."""
    rising = np.sort(values)
    return float(rising[(len(rising) - 1) // 2] + rising[len(rising) // 2]) / 2


def _stretched(pixels: Floats) -> Array:
    """Linear in the sky's noise, and logarithmic above it. A missing pixel is 0."""
    is_good = np.isfinite(pixels)
    good, levels = pixels[is_good], np.zeros(len(pixels), np.uint8)
    if not len(good):
        return levels
    excess = good - _median(good)
    sigmas = excess / max(MAD_TO_SIGMA * _median(np.abs(excess)), 1e-30)
    low = math.asinh(-DARKEST_SIGMAS / SOFTENING_SIGMAS)
    high = math.asinh(max(sigmas.max(), LEAST_TOP_SIGMAS) / SOFTENING_SIGMAS)
    high = min(high, math.asinh(100.0))  # a bright star in the field must not hide the rest
    shares = (np.arcsinh(sigmas / SOFTENING_SIGMAS) - low) / (high - low)
    levels[is_good] = 1 + np.rint(254 * np.fmin(np.fmax(shares, 0.0), 1.0))
    return levels
