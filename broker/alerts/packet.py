"""Read the packets of one writer's schema, whichever survey's it is."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from broker.alerts import walk
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import N_COLUMNS, Fields
from broker.alerts.limits import MAX_POINTS_PER_ALERT
from broker.alerts.plan import Plan, Schema, Wanted
from broker.alerts.surveys import elasticc, rubin, ztf
from broker.photometry.units import PLASTICC_ZERO_POINT, njy_per_count


class PacketReader:
    """The survey is told by the fields, because other brokers pass packets on under new names."""

    def __init__(self, schema: Schema, named: Mapping[str, Schema] = {}) -> None:
        kinds = Plan(schema, named, Wanted()).kinds
        self._read: Callable[[Fields], Alert]
        if kinds.get(("objectId",)) == "string" and ("candidate", "jd") in kinds:
            wanted, self._read = ztf.WANTED, ztf.read
        elif ("diaSource", "midpointMjdTai") in kinds:
            survey = "plasticc" if ("diaObject", "hostPhotoZ") in kinds else "rubin"
            wanted, self._read = rubin.WANTED, partial(rubin.read, survey=survey)
        elif ("diaSource", "midPointTai") in kinds:
            # SNANA's packet writer rescales to nJy. The draft, which has no photo-z, predates that.
            is_draft = elasticc.PHOTO_Z not in kinds and ("cutoutDifference",) in kinds
            scale = float(njy_per_count(PLASTICC_ZERO_POINT)) if is_draft else 1.0
            wanted, self._read = elasticc.WANTED, partial(elasticc.read, njy_per_count=scale)
        else:
            raise Unreadable("the schema is not that of a Rubin, ZTF or ELAsTiCC alert")
        self._program = Plan(schema, named, wanted).program

    def read(self, data: bytes, start: int) -> tuple[Alert, int]:
        """The alert that starts there, and where it ends."""
        array = np.frombuffer(data, np.uint8)
        for room in (1_024, MAX_POINTS_PER_ALERT + 1):
            numbers, exact = np.empty((room, N_COLUMNS)), np.empty((room, N_COLUMNS), np.int64)
            rows, end = walk.walk(self._program, array, start, numbers, exact)
            if rows == walk.BROKEN:
                raise Unreadable(f"the body does not follow its schema, near byte {end:,}")
            if rows != walk.TOO_MANY_ROWS:
                with np.errstate(all="ignore"):
                    return self._read(Fields(data, numbers[:rows], exact[:rows])), end
        raise Unreadable(f"the alert has more than the limit of {MAX_POINTS_PER_ALERT:,} points")

    def read_whole(self, data: bytes, start: int = 0) -> Alert:
        alert, end = self.read(data, start)
        if end != len(data):
            raise Unreadable(
                f"the body does not follow its schema: {len(data) - end:,} bytes remain"
            )
        return alert
