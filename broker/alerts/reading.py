"""From packets that have been walked to their alerts, many at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from broker.alerts.alert import Alert
from broker.alerts.fields import Fields, Layout, Walked

Unread = Walked | Alert  # a message that has no packet is a skipped alert already


def alerts_in(packets: Sequence[Unread]) -> list[Alert]:
    """Raises `Unreadable` if any of them is."""
    by_layout: dict[Layout, list[Walked]] = defaultdict(list)
    for packet in packets:
        if isinstance(packet, Walked):
            by_layout[packet.layout].append(packet)
    with np.errstate(all="ignore"):
        read = {layout: iter(layout.survey.read(Fields(own))) for layout, own in by_layout.items()}
    return [
        _with_added(next(read[packet.layout]), packet) if isinstance(packet, Walked) else packet
        for packet in packets
    ]


def _with_added(alert: Alert, packet: Walked) -> Alert:
    return alert._replace(context=alert.context.over(packet.added)) if packet.added else alert
