"""How far a redshift can be trusted. All of these are zero without one."""

from typing import NamedTuple

import numpy as np

from broker.base.arrays import Array
from broker.classifier.features.evidence import Evidence
from broker.context.record import FROM_USER, PHOTOMETRIC

RELATIVE_ERRORS = (0.01, 2.0)
USUAL_RELATIVE_ERROR = 0.2


class Trust(NamedTuple):
    is_photo_z: Array
    is_hosts: Array  # and the host may be the wrong one
    has_redshift_error: Array  # only a photo-z's counts
    redshift_error: Array


def measure(evidence: Evidence) -> Trust:
    batch = evidence.batch
    z = batch.numbers("redshift")
    is_photo_z = ~np.isnan(z) & batch.is_among("redshift_kind", PHOTOMETRIC)
    is_users = batch.is_among("redshift_source", None, FROM_USER)
    relative_error = np.where(is_photo_z, batch.numbers("redshift_err") / z, np.nan)
    return Trust(
        is_photo_z=is_photo_z,
        is_hosts=is_photo_z | (~np.isnan(z) & ~is_users),
        has_redshift_error=~np.isnan(relative_error),
        redshift_error=np.log(np.clip(relative_error, *RELATIVE_ERRORS) / USUAL_RELATIVE_ERROR),
    )
