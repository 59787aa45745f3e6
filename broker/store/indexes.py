"""What objects are sorted and found by, and the indexes that keep that quick."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Double, Index, func

from broker.classifier.classes import ANY_SUPERNOVA, default_tree
from broker.objects import crowds
from broker.store.tables import KIND_COLUMNS, objects, sql_name

ZONES_PER_DEGREE = 10  # of declination: a cone search reads a range of ra in each zone it touches
# Below this, a class's probability is in no index, which spares most objects most of those indexes.
INDEXED_PROBABILITY = 0.01
INDEXED_COMMON_PROBABILITY = 0.5  # the same for stars and the like, so an object is in one of those
INDEXED_UNUSUAL = 0.3


def _number(text: str) -> sa.ColumnElement[float]:
    return sa.literal_column(f"{text}::double precision", Double)


def at_least(key: sa.ColumnElement[float], least: float) -> sa.ColumnElement[bool]:
    """Spelt as in an index's definition."""
    return key >= _number(str(least))


@dataclass(frozen=True)
class SortKey:
    """Lists run from the highest key down. An unknown value gets the lowest, or is left out."""

    column: str
    if_unknown: int | None = None
    sign: int = 1
    only_positive: bool = False
    indexed_from: float | None = None  # its index has only those with so high a key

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
    "nearest-estimate": SortKey("z_estimate", sign=-1),
    "luminous": SortKey("absolute_magnitude", sign=-1),
    "unusual": SortKey("unusual", indexed_from=INDEXED_UNUSUAL),
    "infants": SortKey("infancy_mjd"),
}
CLASS_KEY = func.lower(objects.c.top_class)
_COMMON_CLASSES = [one.name.lower() for one in default_tree().classes if not one.is_supernova]
ZONE = func.floor(objects.c.dec * _number(str(ZONES_PER_DEGREE)))

for _name, _key in SORT_KEYS.items():
    # Surveys may be months apart, so a list by time follows an index for each.
    _first = [objects.c.survey] if _key.column.endswith("_mjd") else []
    _index = f"objects_{_name.replace('-', '_')}"
    _held = at_least(_key.expression, _key.indexed_from) if _key.indexed_from else _key.listed
    Index(_index, *_first, _key.expression, objects.c.id, postgresql_where=_held)
    if _key.if_unknown is not None:
        # Most objects are no supernovae. The plain index does as well for those, so their alerts
        # need not write these. The planner's statistics on the class come from `objects_class`.
        _columns = CLASS_KEY, *_first, _key.expression, objects.c.id
        _which = CLASS_KEY.not_in(_COMMON_CLASSES)
        Index(f"objects_class_{_name}", *_columns, postgresql_where=_which)
Index("objects_sky", ZONE, objects.c.ra)
IS_LINKED = objects.c.other_ids != sa.literal_column("'{}'::text[]")
Index("objects_linked", objects.c.survey, postgresql_where=IS_LINKED)
IS_NEW_CANDIDATE = (objects.c.n_nights == sa.literal_column("1")) & at_least(
    objects.c.supernova_probability, crowds.LEAST_PROBABILITY
)
Index(
    "objects_new_candidates", *objects.c["survey", "start_mjd"], postgresql_where=IS_NEW_CANDIDATE
)
# 2021rfs, whether TNS calls it AT or SN.
TNS_KEY = func.lower(func.regexp_replace(objects.c.tns_name, r"^\D*", ""))
Index("objects_tns", TNS_KEY, postgresql_where=objects.c.tns_name.is_not(None))
# People speak of few objects, so a list of those reads just them.
RARE_FACTS = ("mark", "team_type", "latest_note")
for _name in RARE_FACTS:
    Index(f"objects_{_name}", objects.c.id, postgresql_where=objects.c[_name].is_not(None))


def probability_of(name: str) -> sa.ColumnElement[float]:
    """Of a class, a kind, or any supernova. `probability_in` has the same in Python."""
    if name == ANY_SUPERNOVA:
        return objects.c.supernova_probability
    if name in KIND_COLUMNS:
        return objects.c[KIND_COLUMNS[name]]
    text = objects.c.probabilities.op("->>")(name)
    if name in default_tree().class_names:
        return sa.cast(text, Double)
    return sa.cast(func.coalesce(text, objects.c.more_kinds.op("->>")(name)), Double)


def _least_indexed() -> dict[str, float]:
    tree, least = default_tree(), {ANY_SUPERNOVA: INDEXED_PROBABILITY}
    for name, node in tree.nodes.items():
        if node.forecast or tree.class_of[name].is_supernova:
            least[name] = INDEXED_PROBABILITY
        elif name in tree.kind_names:
            least[name] = INDEXED_COMMON_PROBABILITY
    return least


LEAST_INDEXED = _least_indexed()  # for each class and kind that has an index
for _name, _least in LEAST_INDEXED.items():
    Index(
        f"objects_p_{sql_name(_name)}",
        probability_of(_name),
        objects.c.id,
        postgresql_where=at_least(probability_of(_name), _least),
    )
