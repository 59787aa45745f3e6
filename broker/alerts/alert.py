"""An alert in the one unit system, and the ways in which a message can fail to be one."""

from typing import NamedTuple

from broker.base.errors import FluxbrokerError
from broker.context.record import NO_CONTEXT, Context
from broker.photometry.curve import LightCurve

Epoch = tuple[float, float]  # MJD and wavelength


class Unreadable(FluxbrokerError):
    """Trying again as things stand would fail again, so the message becomes a dead letter."""


class Stamps(NamedTuple):
    """A packet's three FITS files, unread."""

    science: memoryview
    template: memoryview
    difference: memoryview
    chip_pixel: tuple[float, float] | None = None  # the source's column and row on its chip, from 1


class Alert(NamedTuple):
    survey: str
    object_id: str
    alert_id: int
    packet_id: int  # ELAsTiCC numbers its packets apart from its detections
    mjd: float
    wavelength_aa: float  # this and the flux are the triggering detection's, or NaN
    flux_njy: float
    flux_err_njy: float
    curve: LightCurve  # all of the packet's photometry
    context: Context = NO_CONTEXT
    withdrawn: frozenset[Epoch] = frozenset()
    n_dropped: int = 0  # points with a missing or absurd value
    skipped: str | None = None  # why there is no object to classify
    sent_ms: int | None = None  # Kafka's timestamp
    cutouts: Stamps | None = None
    # What the message holds of the same source under another survey's id. They are not answered.
    companions: tuple["Alert", ...] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.survey, self.object_id
