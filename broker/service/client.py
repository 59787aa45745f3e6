"""Read what a broker has stored. The command line and the web page read through this too."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import CLASSES, in_usual_order
from broker.context.record import FACT_TYPES
from broker.gp.spectrum import spectrum
from broker.objects.selection import MAX_PAGE_SIZE, Page, Selection, Sort
from broker.photometry.curve import NO_POINTS
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.store import counts, lookup, migrate, search
from broker.store.curves import read_curves
from broker.store.database import Connection
from broker.tables.plain import frame_of, with_magnitudes, with_units

Names: TypeAlias = str | int | Iterable[str | int] | pd.DataFrame  # the last as `objects` gives it


@dataclass(frozen=True)
class Listing:
    rows: list[dict[str, Any]]
    next: str | None  # the `after` of the following page
    survey_mjd: float  # the time to which ages count

    def frame(self) -> pd.DataFrame:
        return _frame(self.rows, [*(c.name for c in search.COLUMNS[:-1]), "age_days"])


class Client:
    """Give a URL or a settings file, or neither to use the environment.

    An object is named by its id, or as `survey:id` where two surveys share an id.
    """

    def __init__(
        self, database_url: str | Settings | None = None, *, config: str | Path | None = None
    ) -> None:
        if not isinstance(database_url, Settings):
            database_url = Settings.load(
                Path(config) if config else None, database_url=database_url
            )
        self._database = open_database(database_url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def objects(
        self,
        classes: str | Sequence[str] | None = None,
        *,
        sort: Sort | None = None,
        limit: int | None = None,
        **conditions: Any,
    ) -> pd.DataFrame:
        """The objects that meet all that is given, each with its current answer.

        The conditions are the fields of `Selection`, such as `min_probability=0.7`.
        """
        page = Page.of(classes=classes, sort=sort, **conditions)
        return self.all_of(page, page.sort, limit).frame()

    def photometry(self, names: Names) -> pd.DataFrame:
        """Of one object or many, as a plain table in nJy with AB magnitudes.

        `classify` reads it, and `attrs["units"]` has its units.
        """
        with self._database.reading() as connection:
            found = lookup.find_all(connection, _listed(names))
            curves = read_curves(connection, [row.id for row in found])
        named = zip(_labels(found), (curves.get(row.id, NO_POINTS) for row in found), strict=True)
        return with_magnitudes(frame_of(named))

    def history(self, names: Names) -> pd.DataFrame:
        """The answers of one object or many, each object's oldest first."""
        with self._database.reading() as connection:
            found = lookup.find_all(connection, _listed(names))
            answers = lookup.histories(connection, [row.id for row in found])
        rows = [
            {"object_id": label, **answer}
            for label, row in zip(_labels(found), found, strict=True)
            for answer in answers[row.id]
        ]
        columns = rows[0].keys() if rows else ["object_id"]
        return with_units(_frame(rows, (name for name in columns if name != "probabilities")))

    def neighbours(self, name: str) -> pd.DataFrame:
        """Other objects within 3″, which may be the same source under another id."""
        return pd.DataFrame(
            self.look_up(name).neighbours, columns=["survey", "object_id", "arcsec"]
        )

    def spectrum(self, name: str, day: float) -> pd.DataFrame:
        """The GP's flux by wavelength, `day` days after the first detection."""
        return spectrum(self.look_up(name).curve, day)

    def page(
        self, selection: Selection, sort: Sort | None, limit: int, after: str | None = None
    ) -> Listing:
        with self._database.reading() as connection:
            return _page(connection, selection, sort, limit, after)

    def all_of(self, selection: Selection, sort: Sort | None, limit: int | None) -> Listing:
        """From one snapshot: an object that alerts meanwhile would move to a page already read."""
        rows: list[dict[str, Any]] = []
        after = None
        with self._database.reading() as connection:
            while True:
                size = MAX_PAGE_SIZE if limit is None else min(limit - len(rows), MAX_PAGE_SIZE)
                if size < 1:
                    raise FluxbrokerError("limit: must be at least 1")
                part = _page(connection, selection, sort, size, after)
                rows += part.rows
                if (after := part.next) is None or len(rows) == limit:
                    return Listing(rows, after, part.survey_mjd)

    def look_up(self, name: str) -> lookup.StoredObject:
        with self._database.reading() as connection:
            return lookup.look_up(connection, str(name))

    def overview(self) -> counts.Overview:
        with self._database.reading() as connection:
            return counts.overview(connection)

    def top_classes(self) -> list[str]:
        with self._database.reading() as connection:
            return counts.top_classes(connection)

    def check(self) -> None:
        """Raise unless the database answers and has this release's tables."""
        migrate.check(self._database)


def _listed(names: Names) -> list[str]:
    if isinstance(names, pd.DataFrame):
        if "object_id" not in names:
            raise FluxbrokerError("the table has no object_id column")
        surveys = names["survey"] + ":" if "survey" in names else ""
        return list(surveys + names["object_id"].astype(str))
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return list(map(str, names))


def _labels(found: list[lookup.Found]) -> list[str]:
    """The ids, with the survey where two of these objects share one."""
    n_with = Counter(row.object_id for row in found)
    return [
        f"{row.survey}:{row.object_id}" if n_with[row.object_id] > 1 else row.object_id
        for row in found
    ]


def _page(
    connection: Connection, selection: Selection, sort: Sort | None, limit: int, after: str | None
) -> Listing:
    _check_classes(connection, selection)
    sort = sort or selection.usual_sort
    rows, following, now = search.search(connection, selection, sort, limit, after)
    for row in rows:
        row["age_days"] = row["first_mjd"] and now - row["first_mjd"]
    return Listing(rows, following, now)


def _check_classes(connection: Connection, selection: Selection) -> None:
    """A misspelt class would give an empty list. A user's own model may have any classes."""
    usual = ", ".join(CLASSES)
    for name in selection.classes:
        if name.lower() not in map(str.lower, CLASSES) and not search.has_class(connection, name):
            raise FluxbrokerError(f"classes: there is no {name!r}; try {usual}")
    ranked = selection.probability_of
    if ranked and ranked not in CLASSES and not search.has_probability(connection, ranked):
        raise FluxbrokerError(f"probability_of: there is no {ranked!r}; try {usual}")


def _frame(rows: Sequence[Mapping[str, Any]], columns: Iterable[str]) -> pd.DataFrame:
    odds = pd.DataFrame([row["probabilities"] or {} for row in rows], dtype=float)
    frame = pd.DataFrame(rows, columns=list(columns))
    numbers = {"top_probability", "magnitude", "first_mjd", "last_mjd", "age_days"}
    numbers |= {name for name, kind in FACT_TYPES.items() if kind is float}
    frame = frame.astype(dict.fromkeys(numbers & set(frame.columns), float))
    return frame.join(odds[in_usual_order(odds.columns)].add_prefix("p_"))


def history_frame(stored: lookup.StoredObject) -> pd.DataFrame:
    return _frame(stored.history, (name for name in stored.history[0] if name != "probabilities"))
