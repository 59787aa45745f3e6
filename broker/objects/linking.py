"""Which ids are one object, and what that object knows.

Two surveys give one supernova an id each, and one survey sometimes gives it two. Linked ids stay so
until their points show them to be two sources, or a user parts them.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

from broker.base.errors import FluxbrokerError
from broker.context.catalog import arcsec_between
from broker.context.merging import merged
from broker.context.record import Context
from broker.objects.points import joint_curve
from broker.objects.sameness import arcsec_apart, are_two_sources, may_be_one_source
from broker.objects.tracking import Key, Tracked, name_of_key
from broker.photometry.curve import LightCurve

Place = tuple[float, float]  # right ascension and declination

MAX_IDS = 10  # of one object: the artefacts around a bright star would otherwise chain without end
# An object is stored at the position of one of its ids, and a new id may be near another of them.
SEARCH_ARCSEC = 4.0
MAX_JOIN_ARCSEC = 120.0  # further apart, one of the two ids that a user gave is mistyped


class Joint(NamedTuple):
    """All that an object's ids know together."""

    curve: LightCurve
    told: Context
    last_context: Context  # as the sky last completed it
    newest_mjd: float  # of its alerts


def joint_of(tracked: Tracked) -> Joint:
    """The same for each of an object's ids, and in whichever order they came."""
    if not tracked.others:
        now = tracked.now
        return Joint(now.points.curve, now.told, tracked.stored.context, now.newest.mjd)
    ids = _oldest_first(tracked.ids)
    contexts = [one.now.told for one in ids]
    first_seen = min(filter(None, (one.first_seen_mjd for one in contexts)), default=None)
    facts = {"first_seen_mjd": first_seen, "template_flux_njy": contexts[-1].template_flux_njy}
    return Joint(
        curve=joint_curve({one.key: one.now.points for one in ids}),
        told=reduce(merged, contexts).updated(facts),
        last_context=reduce(merged, (one.stored.context for one in ids)),
        newest_mjd=ids[-1].now.newest.mjd,
    )


def _oldest_first(ids: Iterable[Tracked]) -> list[Tracked]:
    return sorted(ids, key=lambda one: (one.now.newest.mjd, one.key))


def listed_id(ids: Iterable[Tracked]) -> Tracked:
    """A list shows an object once, under the id with the newest alert."""
    return _oldest_first(ids)[-1]


def note_neighbours(held: Mapping[Key, Tracked], places: Mapping[Key, Collection[Place]]) -> None:
    """Tell each id which others lie near it. `places` has those that its new alerts give."""
    stored = ((one.now.told.real_position, key) for key, one in held.items())
    rows = {(*place, key) for place, key in stored if place}
    rows.update((*place, key) for key, own in places.items() for place in own)
    by_dec = sorted(rows, key=lambda row: row[1])
    found: dict[Key, set[Key]] = {}
    for start, (ra, dec, key) in enumerate(by_dec, start=1):
        for later in range(start, len(by_dec)):
            other_ra, other_dec, other = by_dec[later]
            if other_dec - dec > SEARCH_ARCSEC / 3600:
                break
            is_unknown = other != key and other not in found.get(key, ())
            if is_unknown and arcsec_between(ra, dec, other_ra, other_dec) <= SEARCH_ARCSEC:
                found.setdefault(key, set()).add(other)
                found.setdefault(other, set()).add(key)
    for key, others in found.items():
        held[key].nearby = tuple(held[other] for other in sorted(others))


def relink(tracked: Tracked) -> list[Tracked]:
    """Bring an id's object up to date with its points. Returns the ids that have left it."""
    before = tracked.ids
    is_users = any(one.now.joined_with for one in before)
    if not is_users and any(are_two_sources(tracked.now, other.now) for other in tracked.others):
        _regroup(before)
    for other in tracked.nearby:
        _link_if_one_source(tracked, other)
    return [one for one in before if one not in tracked.ids]


def _regroup(ids: Collection[Tracked]) -> None:
    """Link these ids afresh: first those that a user joined, and then the nearest first."""
    pairs = sorted(
        combinations(sorted(ids, key=lambda one: one.key), 2),
        key=lambda pair: arcsec_apart(pair[0].now, pair[1].now) or 0.0,
    )
    for one in ids:
        one.others = ()
    for one, other in pairs:
        if other.key in one.now.joined_with and _may_link(one, other):
            _link(one, other)
    for one, other in pairs:
        _link_if_one_source(one, other)
    for one in ids:
        one.change(joined_with=one.now.joined_with & {other.key for other in one.others})


def _link_if_one_source(one: Tracked, other: Tracked) -> None:
    if (
        _may_link(one, other)
        and may_be_one_source(one.now, other.now)
        and not any(are_two_sources(a.now, b.now) for a, b in product(one.ids, other.ids))
    ):
        _link(one, other)


def _may_link(one: Tracked, other: Tracked) -> bool:
    if other in one.others or len(one.ids) + len(other.ids) > MAX_IDS:
        return False
    return not any(b.key in a.now.parted_from for a, b in product(one.ids, other.ids))


def _link(one: Tracked, other: Tracked) -> None:
    ids = [*one.ids, *other.ids]
    for each in ids:
        each.others = tuple(linked for linked in ids if linked is not each)


def join(one: Tracked, other: Tracked) -> None:
    """Make two objects one because a user says so, whatever their points say."""
    if other in one.ids:
        raise FluxbrokerError(f"{_both(one, other)} are one object already")
    if bool(one.now.told.simulated) != bool(other.now.told.simulated):
        raise FluxbrokerError(f"of {_both(one, other)}, one is simulated and one is real")
    if len(one.ids) + len(other.ids) > MAX_IDS:
        raise FluxbrokerError(f"an object can have at most {MAX_IDS} ids")
    if (arcsec := arcsec_apart(one.now, other.now) or 0.0) > MAX_JOIN_ARCSEC:
        raise FluxbrokerError(
            f"{_both(one, other)} are {arcsec / 3600:.3g}° apart, so they cannot be one source: "
            "check the ids"
        )
    _link(one, other)
    keys = {each.key for each in one.ids}
    for each in one.ids:
        each.change(parted_from=each.now.parted_from - keys, has_user_data=True)
    for a, b in ((one, other), (other, one)):
        a.change(joined_with=a.now.joined_with | {b.key})


def part(one: Tracked, other: Tracked) -> None:
    """Keep two ids apart for good. The object's other ids go with the one that they match."""
    for a, b in ((one, other), (other, one)):
        a.change(parted_from=a.now.parted_from | {b.key}, has_user_data=True)
    if other in one.others:
        _regroup(one.ids)


def _both(one: Tracked, other: Tracked) -> str:
    return f"{name_of_key(one.key)} and {name_of_key(other.key)}"
