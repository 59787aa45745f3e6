"""The packets of `fluxbroker replay` for any table but PLAsTiCC's: any names, bands and context."""

import json

from broker.alerts.alert import Alert, Unreadable
from broker.alerts.fields import DETECTION, FORCED, TRIGGER, Fields, PacketPoints, Survey
from broker.alerts.needs import ID, NUMBER, TEXT, TRUTH, Needs, within
from broker.alerts.plan import Wanted
from broker.context.record import FACTS, Context
from broker.tables.rows import MAX_ID_CHARS

_GROUPS = {"detection": TRIGGER, "earlierDetections": DETECTION, "earlierNonDetections": FORCED}
_NUMBERS = ("mjd", "wavelengthAa", "fluxNjy", "fluxErrNjy")
_COLUMNS = dict.fromkeys(_NUMBERS, NUMBER) | {"flagged": TRUTH}
_HEAD = {"alertId": ID, "objectId": TEXT, "context": TEXT}


def _context(text: str) -> Context:
    try:
        facts = json.loads(text)
        return Context.of(**{name: facts[name] for name in FACTS if name in facts})
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise Unreadable("the context is not a JSON object of facts") from None


def _read(fields: Fields) -> list[Alert]:
    names = fields.text("objectId")
    if any(len(name) > MAX_ID_CHARS or min(name, default=" ") < " " for name in names):
        raise Unreadable(f"objectId must be at most {MAX_ID_CHARS} printable characters")
    points = PacketPoints(
        mjd=fields.column("mjd"),
        wavelength_aa=fields.column("wavelengthAa"),
        flux_njy=fields.column("fluxNjy"),
        flux_err_njy=fields.column("fluxErrNjy"),
        detected=fields.groups != FORCED,
        flagged=fields.flagged,
    )
    contexts = list(map(_context, fields.text("context")))
    return fields.alerts(names, points, contexts, alert_id_field="alertId")


SURVEY = Survey(
    name="table",
    schema_prefix="fluxbroker.v1.TableAlert",
    needs=Needs(_HEAD | within(*_GROUPS, **_COLUMNS)),
    bands={},
    wanted=Wanted(_GROUPS, columns=_NUMBERS, flags=("flagged",), head=tuple(_HEAD)),
    read=_read,
)
