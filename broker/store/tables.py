"""The tables. `migrations/` builds them, and a test shows that the two agree."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, func
from sqlalchemy.dialects.postgresql import ARRAY, BYTEA, JSONB, UUID

from broker.classifier.classes import SUPERNOVA_CLASSES
from broker.context.record import FACT_TYPES

metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)

ZONES_PER_DEGREE = 10  # of declination: a cone search reads a range of ra in each zone it touches
# Below this, a class's probability is in no index, which spares most objects most of those indexes.
INDEXED_PROBABILITY = 0.01

_SQL_TYPES: dict[type, Any] = {float: Double, str: Text, bool: Boolean}


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=sa.text(default) if default else None)


def _owner() -> Column[Any]:
    return Column("object", sa.ForeignKey("objects.id", ondelete="CASCADE"), primary_key=True)


def _number(text: str) -> sa.ColumnElement[float]:
    return sa.literal_column(f"{text}::double precision", Double)


objects = Table(
    "objects",
    metadata,
    Column("id", BigInteger, sa.Identity(), primary_key=True),
    _required("survey", Text),
    _required("object_id", Text(collation="C")),
    *(Column(name, _SQL_TYPES[kind]) for name, kind in FACT_TYPES.items()),
    _required("tns_status", Text, "'none'"),
    _required("looked_up", ARRAY(Text), "'{}'"),  # the facts that came from the sky, by name
    _required("has_user_data", Boolean, "false"),
    _required("has_merged_points", Boolean, "false"),  # release 0.1.0 put users' among the survey's
    Column("alert_redshift", Double),  # what holds again when a user's is cleared
    _required("revision", Integer, "0"),
    _required("alert_id", BigInteger, "0"),
    _required("packet_id", BigInteger, "0"),
    _required("alert_mjd", Double, "0"),
    Column("top_class", Text),
    Column("top_probability", Double),
    Column("probabilities", JSONB),
    Column("other_kind", Text),
    _required("n_detections", Integer, "0"),
    Column("first_mjd", Double),
    Column("last_mjd", Double),
    Column("band", Text),
    Column("magnitude", Double),
    Column("trend", Text),
    _required("updated_at", Time, "now()"),  # by an alert or a user, and not by `reclassify`
    sa.UniqueConstraint("object_id", "survey", name="objects_key"),
)


@dataclass(frozen=True)
class SortKey:
    """Lists run from the highest key down, so an unknown value gets the lowest."""

    column: str
    if_unknown: int = 0
    sign: int = 1

    @property
    def expression(self) -> sa.ColumnElement[float]:
        value = func.coalesce(objects.c[self.column], _number(str(self.if_unknown)))
        return value if self.sign > 0 else -value


SORT_KEYS = {
    "newest": SortKey("last_mjd"),
    "youngest": SortKey("first_mjd"),
    "brightest": SortKey("magnitude", if_unknown=999, sign=-1),
    "probability": SortKey("top_probability"),
}
CLASS_KEY = func.lower(objects.c.top_class)
ZONE = func.floor(objects.c.dec * _number(str(ZONES_PER_DEGREE)))

for _name, _key in SORT_KEYS.items():
    Index(f"objects_{_name}", _key.expression, objects.c.id)
    # Most objects are `other`, for which the plain index does as well, so alerts of those need not
    # write these. One stays whole, since the planner takes its statistics only from such a one.
    _which = None if _name == "newest" else sa.text("lower(top_class) != 'other'")
    Index(
        f"objects_class_{_name}", CLASS_KEY, _key.expression, objects.c.id, postgresql_where=_which
    )
Index("objects_sky", ZONE, objects.c.ra)


def probability_of(class_name: str) -> sa.ColumnElement[float]:
    return sa.cast(objects.c.probabilities.op("->>")(class_name), Double)


def is_indexed(probability: sa.ColumnElement[float]) -> sa.ColumnElement[bool]:
    return probability >= _number(str(INDEXED_PROBABILITY))


for _name in SUPERNOVA_CLASSES:
    Index(
        "objects_p_" + _name.lower().replace("-", "_"),
        probability_of(_name),
        objects.c.id,
        postgresql_where=is_indexed(probability_of(_name)),
    )

# The survey's points, in a few parts for each object: `curves.py` says how they are divided.
# Each row of `points` is MJD, wavelength, flux, error and state. The state is 1 if detected, plus
# 2 if flagged, or −1 for a withdrawn point. The view `photometry` shows a row per point.
light_curves = Table(
    "light_curves",
    metadata,
    _owner(),
    Column("part", Integer, primary_key=True, server_default=sa.text("0")),
    _required("points", ARRAY(Double)),
)

own_points = Table(
    "own_points",
    metadata,
    _owner(),
    Column("mjd", Double, primary_key=True),
    Column("wavelength_aa", Double, primary_key=True),
    _required("flux_njy", Double),
    _required("flux_err_njy", Double),
    _required("detected", Boolean),
    _required("flagged", Boolean),
)

# What must outlast the answers that `prune` deletes: the last revision, and their alerts.
pruned = Table(
    "pruned",
    metadata,
    Column("object_id", Text(collation="C"), primary_key=True),
    Column("survey", Text, primary_key=True),
    _required("revision", Integer),
    _required("alert_ids", ARRAY(BigInteger)),
)

classifications = Table(
    "classifications",
    metadata,
    _owner(),
    Column("revision", Integer, primary_key=True),
    _required("classification_id", UUID),
    _required("trigger", Text),
    _required("is_current", Boolean),
    _required("alert_id", BigInteger),
    _required("mjd", Double),
    _required("status", Text),
    Column("top_class", Text),
    Column("top_probability", Double),
    Column("probabilities", JSONB),
    _required("model", Text),
    _required("model_version", Text),
    Column("redshift", Double),
    _required("n_points_used", Integer),
    Column("alert_sent_at", Time),
    _required("classified_at", Time),
    Column("other_kind", Text),
    Column("reason", Text),
    Index(
        "classifications_alert",
        "object",
        "alert_id",
        unique=True,
        postgresql_where=sa.text("trigger = 'alert'"),
    ),
)

# What is stored but not yet known to be on its topic, as the very bytes to send.
outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, sa.Identity(), primary_key=True),
    _required("topic", Text),
    _required("key", Text),
    _required("headers", Text),
    _required("value", BYTEA),
)

# The outbox's messages for topics that refuse them, set aside so that the others go on.
refused = Table(
    "refused",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    _required("key", Text),
    _required("headers", Text),
    _required("value", BYTEA),
)

refusing_topics = Table(
    "refusing_topics",
    metadata,
    Column("topic", Text, primary_key=True),
    _required("cause", Text),
    _required("n", BigInteger),  # of its messages in `refused`
)

dead_letters = Table(
    "dead_letters",
    metadata,
    Column("id", Text, primary_key=True),
    _required("source", Text),
    Column("topic", Text),
    _required("cause", Text),
    _required("payload", BYTEA),
    _required("received_at", Time, "now()"),
)

# How far each partition has been stored. No reading starts later, whatever Kafka's offsets say.
positions = Table(
    "positions",
    metadata,
    Column("consumer_group", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    _required("next_offset", BigInteger),
    _required("end_offset", BigInteger),
    _required("updated_at", Time, "now()"),
    Column("topic_id", Text),  # Kafka's: a topic that is made again has another
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    _required("setup", Text),
    _required("seen_at", Time, "now()"),
)

# What the database knows of itself: the groups that have read into it, and `restores.py`'s numbers.
marks = Table("marks", metadata, Column("name", Text, primary_key=True), _required("n", BigInteger))

totals = Table(
    "totals", metadata, Column("name", Text, primary_key=True), _required("n", BigInteger)
)

rates = Table(
    "rates", metadata, Column("minute", Time, primary_key=True), _required("n", BigInteger)
)
