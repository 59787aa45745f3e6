"""What a position tells: the dust in front of it, and what catalogues have there."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from broker.base.arrays import Floats
from broker.context import library
from broker.context.catalog import Catalog, Match, Role
from broker.context.dust import reddening
from broker.context.hosts import host_facts
from broker.context.index_files import Damaged
from broker.context.record import AGN, STAR, Context
from broker.context.sighting import Sighting, without_contradicted_redshift
from broker.context.tns import tns_facts, without_another_event
from broker.context.unchecked import Lacking, unchecked_facts
from broker.photometry.curve import NO_POINTS, LightCurve

NO_CATALOGS = "none"
MAX_DESCRIPTION_CHARS = 50  # leaves room in a fact for the name of the catalogue


class Sky:
    """The dust map, catalogues in order of precedence, and those that should be among them."""

    def __init__(self, catalogs: Sequence[Catalog] = (), lacking: Sequence[Lacking] = ()) -> None:
        self._use(catalogs, lacking)

    def _use(self, catalogs: Sequence[Catalog], lacking: Sequence[Lacking]) -> None:
        self.catalogs, self.lacking = tuple(catalogs), tuple(lacking)
        # An object keeps its stored matches in one that is lacking, from whichever version.
        names = [f"{catalog.name}@{catalog.version}" for catalog in catalogs]
        names += [f"{one.name}@lacking" for one in lacking]
        self.description = " ".join(names) or NO_CATALOGS

    @classmethod
    def default(cls) -> Self:
        """With the user's own catalogues, then the defaults, which are fetched if need be."""
        library.prepare()
        return cls([copy.catalog for copy in library.copies() if copy.catalog])

    def catalogs_for(self, context: Context) -> str:
        """Those that it has just been matched with, as `name@version` in order of precedence."""
        return self.description if context.real_position else NO_CATALOGS

    def complete(self, context: Context) -> Context:
        """Fill in what is unknown. For many contexts, `complete_all` is far quicker."""
        return self.complete_all([context])[0]

    def complete_all(
        self,
        contexts: Sequence[Context],
        stored: Sequence[Context] = (),
        curves: Sequence[LightCurve] = (),
    ) -> list[Context]:
        """Each distinct position is looked up once.

        `stored` has each context as it was last completed, for the matches that can't be checked.
        `curves` has each object's points, whose dates and brightness rule some facts out.
        """
        sightings = list(map(Sighting, contexts, curves or [NO_POINTS] * len(contexts)))
        completed = list(map(without_contradicted_redshift, contexts, sightings))
        places = [context.real_position for context in contexts]
        distinct = list(dict.fromkeys(filter(None, places)))
        if not distinct:
            return completed
        ras, decs = np.array(distinct, float).T.copy()
        mwebvs = reddening(ras, decs).round(4).tolist()
        matches = self._matches(ras, decs)
        numbers = {place: number for number, place in enumerate(distinct)}
        for i, (told, place, sighting) in enumerate(zip(completed, places, sightings, strict=True)):
            if place is None:
                continue
            context = without_another_event(told, sighting)
            here = matches.get(numbers[place], [])
            if self.lacking and stored and stored[i].position:
                facts = self._found_and_kept_facts(here, context, stored[i], sighting)
            else:
                facts = _found_facts(here, context, sighting)
            if told.mwebv is None:
                facts["mwebv"] = mwebvs[numbers[place]]
            completed[i] = context.updated(facts)
        return completed

    def _found_and_kept_facts(
        self, matches: Sequence[Match], told: Context, stored: Context, sighting: Sighting
    ) -> dict[str, Any]:
        """An older copy serves new objects, but must not bring back what the newer one let go."""
        outdated = {one.name for one in self.lacking}
        current = [match for match in matches if match.catalog not in outdated]
        found = _found_facts(current, told, sighting)
        stored = without_contradicted_redshift(without_another_event(stored, sighting), sighting)
        return found | unchecked_facts(stored, told, found, self.lacking)

    def _matches(self, ras: Floats, decs: Floats) -> dict[int, list[Match]]:
        """By the position's number: in order of precedence, and then the nearest first."""
        matches = defaultdict(list)
        for catalog in self.catalogs:
            try:
                found = catalog.matches(ras, decs)
            except Damaged as error:
                self._go_without(catalog, error)
                continue
            for number, match in sorted(found, key=lambda pair: pair[1].arcsec):
                matches[number].append(match)
        return matches

    def _go_without(self, catalog: Catalog, damage: Damaged) -> None:
        library.say_damaged(catalog.name, str(damage))
        others = [other for other in self.catalogs if other is not catalog]
        self._use(others, [*self.lacking, Lacking(catalog.name, catalog.counts)])


def _found_facts(matches: Sequence[Match], told: Context, sighting: Sighting) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    by_role: dict[int, list[Match]] = {}
    for match in matches:
        by_role.setdefault(match.role, []).append(match)
    if not by_role:
        return facts
    if galaxies := by_role.get(Role.HOST):
        facts |= host_facts(galaxies, told, sighting)
    if told.known_kind is None:
        if agn := by_role.get(Role.AGN):
            facts |= {"known_kind": AGN, "known_as": _described(agn[0])}
        elif stars := by_role.get(Role.STAR):
            facts |= {"known_kind": STAR, "known_as": _described(stars[0])}
    if entries := by_role.get(Role.TNS):
        facts |= tns_facts(entries, told, sighting)
    return facts


def _described(match: Match) -> str:
    what = " ".join(filter(None, (match.type, match.name))) or "an entry"
    return f"{what[:MAX_DESCRIPTION_CHARS].rstrip()} in {match.catalog}"
