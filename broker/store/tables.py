"""The tables. `migrations/` builds them, and a test shows that the two agree."""

import re
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, BYTEA, JSONB, UUID

from broker.classifier.classes import default_tree
from broker.classifier.extras import EMBEDDING_TYPE
from broker.classifier.provenance import Provenance
from broker.context.record import FACT_TYPES

metadata = sa.MetaData()
Time = sa.DateTime(timezone=True)

_SQL_TYPES: dict[type, Any] = {float: Double, str: Text, bool: Boolean}


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=sa.text(default) if default else None)


def _owner() -> Column[Any]:
    return Column("object", sa.ForeignKey("objects.id", ondelete="CASCADE"), primary_key=True)


def sql_name(name: str) -> str:
    """For a class or a kind."""
    return re.sub(r"\W", "_", name.lower())


KIND_COLUMNS = {name: f"kind_{sql_name(name)}" for name in default_tree().kind_names}


def _shared_with_answers() -> list[Column[Any]]:
    numbers = ("supernova_probability", "z_estimate", "z_estimate_err", "absolute_magnitude")
    return [
        *(Column(name, Double) for name in (*numbers, "unusual", *KIND_COLUMNS.values())),
        Column("more_kinds", JSONB),  # of a model that has others than the default's
    ]


class _Embedding(sa.TypeDecorator[list[float]]):
    impl = BYTEA
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> list[float] | None:
        return None if value is None else list(np.frombuffer(value, EMBEDDING_TYPE).tolist())


objects = Table(
    "objects",
    metadata,
    Column("id", BigInteger, sa.Identity(), primary_key=True),
    _required("survey", Text),
    _required("object_id", Text(collation="C")),
    *(Column(name, _SQL_TYPES[kind]) for name, kind in FACT_TYPES.items()),
    _required("tns_status", Text, "'none'"),
    # The facts above are the whole object's. These say how what was told of this id differs.
    _required("looked_up", ARRAY(Text), "'{}'"),  # those that came from the sky or another id
    Column("outranked", JSONB),  # its own values of those, where it has any
    _required("other_ids", ARRAY(Text), "'{}'"),  # as survey:id
    _required("parted_from", ARRAY(Text), "'{}'"),  # this and the next are a user's doing
    _required("joined_with", ARRAY(Text), "'{}'"),
    _required("is_listed", Boolean, "true"),  # for one of each object's ids
    _required("is_listed_in_survey", Boolean, "true"),  # for one in each of its surveys
    _required("has_user_data", Boolean, "false"),
    Column("hidden_redshift", JSONB),  # the facts that hold again when a user's is cleared
    _required("revision", Integer, "0"),
    _required("alert_id", BigInteger, "0"),
    _required("packet_id", BigInteger, "0"),
    _required("alert_mjd", Double, "0"),
    Column("top_class", Text),
    Column("top_probability", Double),
    Column("probabilities", JSONB),
    Column("other_kind", Text),
    *_shared_with_answers(),
    _required("n_detections", Integer, "0"),
    _required("n_nights", Integer, "0"),
    Column("first_mjd", Double),
    Column("last_mjd", Double),
    Column("band", Text),
    Column("magnitude", Double),
    Column("trend", Text),
    Column("start_mjd", Double),
    Column("non_detection_mjd", Double),
    Column("exploded_after_mjd", Double),
    Column("infancy_mjd", Double),
    Column("rise_rate", Double),
    Column("colour", Double),
    Column("galactic_latitude", Double),
    Column("cutouts_mjd", Double),
    _required("updated_at", Time, "now()"),  # by an alert or a user, and not by `reclassify`
    # A copy of what stands of the `remarks` on all of the object's ids.
    Column("mark", Text),
    Column("team_type", Text),
    Column("team_redshift", Double),
    Column("latest_note", Text),
    sa.UniqueConstraint("object_id", "survey", name="objects_key"),
)

# What people have said of an id. A row changes only to say who undid it.
remarks = Table(
    "remarks",
    metadata,
    Column("number", BigInteger, sa.Identity(), primary_key=True),
    Column("object", sa.ForeignKey("objects.id", ondelete="CASCADE"), nullable=False),
    Column("mark", Text),
    Column("type", Text),
    Column("redshift", Double),
    Column("note", Text),
    _required("author", Text),
    _required("made_at", Time, "clock_timestamp()"),
    Column("undone_by", Text),
    Column("undone_at", Time),
    Column("request_key", Text),  # chosen by its sender, who may send it again
    Index("remarks_object", "object"),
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

# Of each id's current answer. The table is narrow, since a search for look-alikes reads all of it.
embeddings = Table(
    "embeddings",
    metadata,
    _owner(),
    _required("embedding_version", Text),
    _required("embedding", _Embedding),
)

# Each survey's clock.
surveys = Table(
    "surveys",
    metadata,
    Column("name", Text, primary_key=True),
    _required("is_real", Boolean),
    _required("mjd", Double),
    _required("sent_ms", BigInteger),
    _required("doubted", ARRAY(Double), "'{}'"),
)

# The objects that a migration has changed, until `db upgrade` has answered them again.
to_revise = Table("to_revise", metadata, _owner())

# One for each object that has passed a filter, and each endpoint that this tells.
notices = Table(
    "notices",
    metadata,
    *(
        Column(name, Text, primary_key=True)
        for name in ("endpoint", "filter", "survey", "object_id")
    ),
    _required("state", Text, "'held'"),
    Column("topic", Text),  # the workers that read it say when the notice is due
    Column("cause", Text),  # of the latest failure
    _required("queued_at", Time, "now()"),
    Index("notices_waiting", "endpoint", "queued_at", postgresql_where=sa.text("state != 'done'")),
)

# Each event's latest map. One that is retracted or removed has no tiles.
skymaps = Table(
    "skymaps",
    metadata,
    Column("key", Text, primary_key=True),  # the name, in lower case
    _required("name", Text),
    _required("state", Text),
    _required("stage", Text),  # this and the next are of the notice that it came in
    _required("issued_at", Time),
    _required("stored_at", Time),
    _required("is_mock", Boolean),
    _required("is_significant", Boolean, "true"),
    Column("event_mjd", Double),
    Column("neutron_star", Double),
    Column("digest", Text),  # of the tiles
    Column("tiles", BYTEA),
)

# What must outlast the answers that `prune` deletes: the last revision, and their alerts.
pruned = Table(
    "pruned",
    metadata,
    Column("object_id", Text(collation="C"), primary_key=True),
    Column("survey", Text, primary_key=True),
    _required("revision", Integer),
    _required("alert_ids", ARRAY(BigInteger)),
    _required("alert_mjds", ARRAY(Double), "'{}'"),  # of live surveys, for repeats without an id
)

# What made the answers. A row never changes.
provenances = Table(
    "provenances",
    metadata,
    Column("id", Integer, sa.Identity(), primary_key=True),
    *(_required(name, Text) for name in Provenance._fields),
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
    Column("forecast_as", Text),
    *_shared_with_answers(),
    Column("absolute_magnitude_err", Double),
    Column("absolute_magnitude_basis", Text),
    Column(
        "is_blind", Boolean
    ),  # made before any spectrum was known; null if 0.2.0 or earlier made it
    # A row of `provenances`, or null likewise. A foreign key would cost each alert a check.
    Column("provenance", Integer),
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
    _required("paused", JSONB, "'[]'"),  # its partitions that a flood has paused
    _required("seen_at", Time, "now()"),
)

# What the database knows of itself: the groups that have read into it, and a few numbers.
counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), _required("n", BigInteger)
)

totals = Table(
    "totals", metadata, Column("name", Text, primary_key=True), _required("n", BigInteger)
)

rates = Table(
    "rates", metadata, Column("minute", Time, primary_key=True), _required("n", BigInteger)
)
