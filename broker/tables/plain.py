"""The plain table, in nJy, as it is written."""

import pandas as pd

from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve


def photometry_frame(object_id: str, curve: LightCurve) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "object_id": object_id,
            "mjd": curve.mjd,
            "band": list(map(band_name, curve.wavelength_aa.tolist())),
            "flux": curve.flux_njy,
            "flux_err": curve.flux_err_njy,
            "detected": curve.detected,
            "flagged": curve.flagged,
        }
    )
