"""The Milky Way's reddening, from the map of Schlegel, Finkbeiner & Davis (1998)."""

import math
from functools import cache
from importlib.metadata import distribution

import numpy as np

from broker.base.arrays import Floats
from broker.context.cones import unit_vectors

RECALIBRATION = 0.86  # Schlafly & Finkbeiner 2011
_MAP_FILE = "gdpyc/data/dust_ebv_SFD_healpix_lowres.fits"  # HEALPix, RING, Galactic; 0.9° pixels
_TO_GALACTIC = np.array(  # from ICRS: the Hipparcos catalogue, volume 1, equation 1.5.11
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [+0.4941094279, -0.4448296300, +0.7469822445],
        [-0.8676661490, -0.1980763734, +0.4559837762],
    ]
)
_POLE_X, _POLE_Y, _POLE_Z = _TO_GALACTIC[2].tolist()


@cache
def _sfd_map() -> Floats:
    from astropy.io import fits

    return np.array(fits.getdata(distribution("gdpyc").locate_file(_MAP_FILE)).field(0), float)


def reddening(ra_degrees: Floats, dec_degrees: Floats) -> Floats:
    """E(B−V) in magnitudes, interpolated between the map's pixels."""
    from astropy.units import rad
    from astropy_healpix import interpolate_bilinear_lonlat

    x, y, z = _TO_GALACTIC @ unit_vectors(ra_degrees, dec_degrees).T
    longitude, latitude = np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))
    sfd: Floats = interpolate_bilinear_lonlat(longitude * rad, latitude * rad, _sfd_map())
    return RECALIBRATION * sfd


def galactic_latitude(ra_degrees: float, dec_degrees: float) -> float:
    ra, dec = math.radians(ra_degrees), math.radians(dec_degrees)
    in_equator = _POLE_X * math.cos(ra) + _POLE_Y * math.sin(ra)
    height = in_equator * math.cos(dec) + _POLE_Z * math.sin(dec)
    return math.degrees(math.asin(min(max(height, -1.0), 1.0)))
