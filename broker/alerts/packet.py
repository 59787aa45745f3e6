"""Walk the packets of one writer's schema, whichever survey's it is."""

from collections.abc import Mapping

import numpy as np

from broker.alerts import walk
from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import Layout, Survey, Walked
from broker.alerts.limits import MAX_POINTS_PER_ALERT
from broker.alerts.needs import SchemaFields
from broker.alerts.plan import Plan, Schema, Wanted, full_name
from broker.alerts.reading import alerts_in
from broker.alerts.surveys import SURVEYS
from broker.alerts.wrappers import babamul

USUAL_POINTS = 4_096  # a packet with more is walked a second time, with room for the limit


def _survey_of(schema_name: str, fields: SchemaFields) -> Survey:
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
        fields = Plan(schema, named, Wanted()).kinds
        is_named = isinstance(schema, dict) and "name" in schema
        survey = _survey_of(full_name(schema) if is_named else "", fields)
        # Raised for each packet, and not here: a reader is kept, so a schema is checked only once.
        self._faults = ", ".join(survey.needs.faults_in(fields))
        self._layout = Layout(survey, fields)
        self._program = Plan(schema, named, survey.wanted).program

    def walk(self, data: bytes, start: int) -> tuple[Walked, int]:
        """The packet that starts there, and where it ends."""
        survey = self._layout.survey
        if self._faults:
            raise Unreadable(f"the schema does not fit {survey.name} alerts: {self._faults}")
        array, n_slots = np.frombuffer(data, np.uint8), len(survey.wanted.head)
        head, exact = np.empty(n_slots), np.empty(n_slots, np.int64)
        for room in (USUAL_POINTS, MAX_POINTS_PER_ALERT):
            rows = np.empty((room, survey.wanted.width))
            n_rows, end = walk.walk(self._program, array, start, rows, head, exact)
            if n_rows == walk.BROKEN:
                raise Unreadable(f"the body does not follow its schema, near byte {end:,}")
            if n_rows != walk.TOO_MANY_ROWS:
                return Walked(self._layout, data, rows[:n_rows].copy(), head, exact), end
        raise Unreadable(f"the alert has more than the limit of {MAX_POINTS_PER_ALERT:,} points")

    def walk_whole(self, data: bytes, start: int = 0) -> Walked:
        packet, end = self.walk(data, start)
        if end != len(data):
            raise Unreadable(
                f"the body does not follow its schema: {len(data) - end:,} bytes remain"
            )
        return packet

    def read_whole(self, data: bytes) -> Alert:
        return alerts_in([self.walk_whole(data)])[0]
