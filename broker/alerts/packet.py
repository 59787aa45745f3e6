"""Read the packets of one writer's schema, whichever survey's it is."""

from collections.abc import Mapping

import numpy as np

from broker.alerts import walk
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import Fields, Survey
from broker.alerts.limits import MAX_POINTS_PER_ALERT
from broker.alerts.needs import SchemaFields
from broker.alerts.plan import Plan, Schema, Wanted, full_name
from broker.alerts.surveys import SURVEYS
from broker.alerts.wrappers import babamul

USUAL_POINTS = 4_096  # a packet with more is walked a second time, with room for the limit


def _layout_of(schema_name: str, fields: SchemaFields) -> Survey:
    """By the schema's name. Where another broker has renamed it, the first that is most like it."""
    layouts = (*SURVEYS, *babamul.LAYOUTS)
    named = [layout for layout in layouts if schema_name.startswith(layout.schema_prefix)]
    best = max(named or layouts, key=lambda layout: layout.needs.likeness(fields))
    if not best.needs.likeness(fields):
        known = ", ".join(survey.name for survey in SURVEYS)
        raise Unreadable(f"the schema is not that of an alert from a known survey: {known}")
    return best


class PacketReader:
    def __init__(self, schema: Schema, named: Mapping[str, Schema] = {}) -> None:
        self._schema_fields = Plan(schema, named, Wanted()).kinds
        is_named = isinstance(schema, dict) and "name" in schema
        self._survey = _layout_of(full_name(schema) if is_named else "", self._schema_fields)
        # Raised for each packet, and not here: a reader is kept, so a schema is checked only once.
        self._faults = ", ".join(self._survey.needs.faults_in(self._schema_fields))
        self._program = Plan(schema, named, self._survey.wanted).program

    def read(self, data: bytes, start: int) -> tuple[Alert, int]:
        """The alert that starts there, and where it ends."""
        if self._faults:
            raise Unreadable(f"the schema does not fit {self._survey.name} alerts: {self._faults}")
        array, wanted = np.frombuffer(data, np.uint8), self._survey.wanted
        head, exact = np.empty(len(wanted.head)), np.empty(len(wanted.head), np.int64)
        for room in (USUAL_POINTS, MAX_POINTS_PER_ALERT):
            rows = np.empty((room, 1 + len(wanted.columns)))
            n_rows, end = walk.walk(self._program, array, start, rows, head, exact)
            if n_rows == walk.BROKEN:
                raise Unreadable(f"the body does not follow its schema, near byte {end:,}")
            if n_rows != walk.TOO_MANY_ROWS:
                fields = Fields(
                    survey=self._survey,
                    schema_fields=self._schema_fields,
                    data=data,
                    rows=rows[:n_rows],
                    head=head.tolist(),
                    exact=exact,
                )
                with np.errstate(all="ignore"):
                    return self._survey.read(fields), end
        raise Unreadable(f"the alert has more than the limit of {MAX_POINTS_PER_ALERT:,} points")

    def read_whole(self, data: bytes, start: int = 0) -> Alert:
        alert, end = self.read(data, start)
        if end != len(data):
            raise Unreadable(
                f"the body does not follow its schema: {len(data) - end:,} bytes remain"
            )
        return alert
