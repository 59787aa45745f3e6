"""The tables. `migrations/` builds them, and a test shows that the two agree."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, func
from sqlalchemy.dialects.postgresql import ARRAY, BYTEA, JSONB, UUID

from broker.classifier.classes import ANY_SUPERNOVA, OTHER, SUPERNOVA_CLASSES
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
    Column("start_mjd", Double),
    Column("non_detection_mjd", Double),
    Column("rise_rate", Double),
    Column("colour", Double),
    Column("galactic_latitude", Double),
    Column("cutouts_mjd", Double),
    _required("updated_at", Time, "now()"),  # by an alert or a user, and not by `reclassify`
    sa.UniqueConstraint("object_id", "survey", name="objects_key"),
)


@dataclass(frozen=True)
class SortKey:
    """Lists run from the highest key down. An unknown value gets the lowest, or is left out."""

    column: str
    if_unknown: int | None = None
    sign: int = 1
    only_positive: bool = False

    @property
    def listed(self) -> sa.ColumnElement[bool] | None:
        """Which objects such a list has, if not all."""
        if self.only_positive:
            return objects.c[self.column] > _number("0")
        return objects.c[self.column].is_not(None) if self.if_unknown is None else None

    @property
    def expression(self) -> sa.ColumnElement[float]:
        value: sa.ColumnElement[float] = objects.c[self.column]
        if self.if_unknown is not None:
            value = func.coalesce(value, _number(str(self.if_unknown)))
        return value if self.sign > 0 else -value


SORT_KEYS = {
    "newest": SortKey("last_mjd", if_unknown=0),
    "youngest": SortKey("start_mjd", if_unknown=0),
    "brightest": SortKey("magnitude", if_unknown=999, sign=-1),
    "probability": SortKey("top_probability", if_unknown=0),
    "non-detection": SortKey("non_detection_mjd"),
    "rising": SortKey("rise_rate", only_positive=True),
    "bluest": SortKey("colour", sign=-1),
    "nearest": SortKey("redshift", sign=-1),
}
CLASS_KEY = func.lower(objects.c.top_class)
ZONE = func.floor(objects.c.dec * _number(str(ZONES_PER_DEGREE)))

for _name, _key in SORT_KEYS.items():
    # Surveys may be months apart, so a list by time follows an index for each.
    _first = [objects.c.survey] if _key.column.endswith("_mjd") else []
    _index = f"objects_{_name.replace('-', '_')}"
    Index(_index, *_first, _key.expression, objects.c.id, postgresql_where=_key.listed)
    if _key.if_unknown is not None:
        # Most objects are `other`, for which the plain index does as well, so alerts of those need
        # not write these. The planner's statistics on the class come from `objects_class`.
        _columns = CLASS_KEY, *_first, _key.expression, objects.c.id
        _which = sa.text("lower(top_class) != 'other'")
        Index(f"objects_class_{_name}", *_columns, postgresql_where=_which)
Index("objects_sky", ZONE, objects.c.ra)
# 2021rfs, whether TNS calls it AT or SN.
TNS_KEY = func.lower(func.regexp_replace(objects.c.tns_name, r"^\D*", ""))
Index("objects_tns", TNS_KEY, postgresql_where=objects.c.tns_name.is_not(None))


def probability_of(class_name: str) -> sa.ColumnElement[float]:
    if class_name == ANY_SUPERNOVA:  # a model may have no class `other`
        nothing = _number("0") * objects.c.top_probability  # null without an answer
        return _number("1") - func.coalesce(probability_of(OTHER), nothing)
    return sa.cast(objects.c.probabilities.op("->>")(class_name), Double)


def is_indexed(probability: sa.ColumnElement[float]) -> sa.ColumnElement[bool]:
    return probability >= _number(str(INDEXED_PROBABILITY))


INDEXED_CLASSES = [*SUPERNOVA_CLASSES, ANY_SUPERNOVA]
for _name in INDEXED_CLASSES:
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

cutouts = Table(
    "cutouts",
    metadata,
    _owner(),
    _required("mjd", Double),
    _required("wavelength_aa", Double),
    _required("width", Integer),
    _required("matrix", ARRAY(Double)),
    _required("centre", ARRAY(Double)),
    *(_required(name, BYTEA) for name in ("science", "template", "difference")),
)

# Each survey's newest alert.
surveys = Table(
    "surveys",
    metadata,
    Column("name", Text, primary_key=True),
    _required("is_real", Boolean),
    _required("mjd", Double),
    _required("sent_ms", BigInteger),
)

# One for each object that has passed a filter, and each endpoint that this tells.
notices = Table(
    "notices",
    metadata,
    *(
        Column(name, Text, primary_key=True)
        for name in ("endpoint", "filter", "survey", "object_id")
    ),
    Column("facts", JSONB),  # null once it is delivered
    Column("cause", Text),  # of the latest failure
    _required("queued_at", Time, "now()"),
    Index(
        "notices_waiting", "endpoint", "queued_at", postgresql_where=sa.text("facts IS NOT NULL")
    ),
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
    Column("forecast", JSONB),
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
