"""Read what a broker has stored, and mark it. The command line and the web page use this too."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import ANY_SUPERNOVA, UNCLASSIFIED, default_tree, kind_is_no_class
from broker.classifier.questions import Question
from broker.gp.spectrum import spectrum
from broker.objects.listing import USUAL_PAGE_SIZE, Page, Sort, usual_sort
from broker.objects.map_choice import with_own_file
from broker.objects.remarks import Mark, Remark, Saying
from broker.objects.selection import Selection
from broker.objects.separations import separation_of
from broker.photometry.curve import LightCurve
from broker.service.accounts import Accounts
from broker.service.connect import open_database
from broker.service.frames import answers_frame, objects_frame, remarks_frame
from broker.service.marking import Marking, login_name
from broker.service.scanning import Scanning
from broker.service.settings import Settings
from broker.service.skymaps import SkyMaps
from broker.service.skyportal.handing import Handing
from broker.store import catalogs, counts, lookalikes, lookup, map_search, migrate, search
from broker.store.database import Connection
from broker.store.indexes import SORT_KEYS
from broker.store.search import Listed
from broker.tables.plain import with_contexts, with_units

QUICK_COUNT_OBJECTS = 100_000  # in the database
EXPORT_ROWS = 5_000  # in memory at a time
EXPORT_SECONDS = 600.0  # for each query of an export, and for its reader to take each part

Names: TypeAlias = str | int | Iterable[str | int] | pd.DataFrame  # the last as `objects` gives it


class Client:
    """A connection to the stored objects. Use it in a `with` block, which closes it.

    Give the database's URL or a settings file. With neither, it uses the environment's settings.
    An object is named by its id or its TNS name, or as `survey:id` where two surveys share an id.
    """

    def __init__(
        self, database_url: str | Settings | None = None, *, config: str | Path | None = None
    ) -> None:
        if not isinstance(database_url, Settings):
            database_url = Settings.load(
                Path(config) if config else None, database_url=database_url
            )
        self.settings = database_url
        self._database = open_database(database_url)
        self.accounts = Accounts(self._database)
        self.skymaps = SkyMaps(self._database, self.settings.filters)
        self.marking = Marking(self._database, self.settings.filters)
        self.scanning = Scanning(self._database, self.page, self.marking)
        self.handing = Handing(self._database, self.settings.skyportals)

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
        """Return the objects that meet all of the conditions, each with its current answer.

        Args:
            classes: The top class, or a list of them.
            sort: The order, such as "brightest".
            limit: The most objects to return. The default is all, or 50 look-alikes.
            **conditions: Keywords such as `min_probability=0.7`. `like=NAME` lists that object's
                look-alikes. `skymap` is a file, or the name of a stored map.
        """
        page = Page.of(classes=classes, sort=sort, **with_own_file(conditions))
        return pd.concat(self.frames(page, page.sort, limit), ignore_index=True)

    def photometry(self, names: Names) -> pd.DataFrame:
        """Return the objects' points as a plain table, in nJy and with AB magnitudes.

        `names` is one name, a list of names, or a table from `objects`. The last columns hold what
        is known of each object, such as `ra` and `redshift`, so that `classify` gives the stored
        answers from this table alone. `attrs["units"]` has the units.
        """
        found = self.questions(names)
        curves = {label: one.curve for label, one in found.items()}
        return with_contexts(curves, {label: one.context for label, one in found.items()})

    def questions(self, names: Names) -> dict[str, Question]:
        """Each object's light curve and context, by its id."""
        with self._database.reading() as connection:
            found = lookup.find_all(connection, _listed(names))
            curves, contexts = lookup.curves(connection, found), lookup.contexts(connection, found)
        return dict(zip(_labels(found), map(Question, curves, contexts), strict=True))

    def history(self, names: Names) -> pd.DataFrame:
        """Return the objects' stored answers, oldest first. `names` is as for `photometry`."""
        with self._database.reading() as connection:
            found = lookup.find_all(connection, _listed(names))
            answers = lookup.histories(connection, [row.id for row in found])
        rows = [
            {"object_id": label, **answer}
            for label, row in zip(_labels(found), found, strict=True)
            for answer in answers[row.id]
        ]
        return with_units(answers_frame(rows))

    def neighbours(self, name: str) -> pd.DataFrame:
        """Return the other objects within 3″, which may be the same source under another id."""
        return pd.DataFrame(
            self.look_up(name).neighbours, columns=["survey", "object_id", "arcsec"]
        )

    def spectrum(self, name: str, day: float) -> pd.DataFrame:
        """Return the fitted flux against wavelength, `day` days after the first detection."""
        return spectrum(self.look_up(name).curve, day)

    def mark(
        self,
        name: str | int,
        mark: Mark | None = None,
        *,
        type: str | None = None,
        redshift: float | None = None,
        note: str | None = None,
        author: str | None = None,
    ) -> Remark:
        """Mark an object good or junk, give it a spectroscopic type, or add a note.

        None of this changes the model's answer. The author is by default your login name.
        """
        saying = Saying.of(mark=mark, type=type, redshift=redshift, note=note)
        return self.marking.say(str(name), saying, author or login_name())

    def unmark(self, number: int, *, author: str | None = None) -> Remark:
        """Undo the remark with this number. What was said before it holds again."""
        return self.marking.undo(int(number), author or login_name())

    def remarks(self, name: str | int | None = None) -> pd.DataFrame:
        """Return the remarks on one object, or on all, oldest first. Undone ones are included."""
        marking = self.marking
        return remarks_frame(marking.everything() if name is None else marking.of(str(name)))

    def page(
        self,
        selection: Selection,
        sort: Sort | None,
        limit: int,
        after: str | None = None,
        before: str | None = None,
    ) -> Listed:
        with self._database.reading() as connection:
            _check_classes(connection, selection)
            return _page(connection, selection, sort, limit, after, before)

    def count(self, selection: Selection, sort: Sort | None, *, quick: bool = False) -> int | None:
        """With `quick`, None where counting could take far longer than a page does."""
        sort = sort or usual_sort(selection)
        with self._database.reading() as connection:
            n_stored = counts.n_objects(connection)
            is_everything = not (selection.named or selection.centres)
            if is_everything and SORT_KEYS[sort].listed is None:
                return n_stored
            if quick and n_stored > QUICK_COUNT_OBJECTS:
                return None
            return search.count(connection, selection, sort)

    def frames(
        self, selection: Selection, sort: Sort | None, limit: int | None = None
    ) -> Generator[pd.DataFrame]:
        """A list in parts that have the same columns. There is always at least one.

        From one snapshot: an object that alerts meanwhile would move to a page already read.
        """
        if limit is not None and limit < 1:
            raise FluxbrokerError("limit: must be at least 1")
        if selection.like is not None:
            yield objects_frame(self.page(selection, sort, limit or USUAL_PAGE_SIZE).rows)
            return
        left = limit or math.inf
        with self._database.reading(EXPORT_SECONDS, idle_seconds=EXPORT_SECONDS) as connection:
            _check_classes(connection, selection)
            after, classes = None, None
            while True:
                size = int(min(left, EXPORT_ROWS))
                part = _page(connection, selection, sort, size, after)
                after, left = part.next, left - size
                if after and left and classes is None:
                    classes = search.classes_among(
                        connection, selection, sort or usual_sort(selection)
                    )
                yield objects_frame(part.rows, classes, with_match=bool(selection.skymap))
                if not (after and left):
                    return

    def curves(self, names: Sequence[str]) -> list[LightCurve]:
        with self._database.reading() as connection:
            return lookup.curves(connection, lookup.find_all(connection, names))

    def look_up(self, name: str) -> lookup.StoredObject:
        with self._database.reading() as connection:
            return lookup.look_up(connection, str(name))

    def overview(self) -> counts.Overview:
        with self._database.reading() as connection:
            return counts.overview(connection)

    def top_classes(self) -> list[str]:
        with self._database.reading() as connection:
            return counts.top_classes(connection)

    def knows_tns(self) -> bool:
        """Whether any object could be known to have a type in TNS."""
        with self._database.reading() as connection:
            return catalogs.knows_tns(connection)

    def check(self) -> None:
        """Raise unless the database answers and has this release's tables."""
        migrate.check(self._database)


def _page(
    connection: Connection,
    selection: Selection,
    sort: Sort | None,
    limit: int,
    after: str | None = None,
    before: str | None = None,
) -> Listed:
    if selection.like is not None:
        if sort or after or before or selection.skymap:
            raise FluxbrokerError("like: look-alikes are one page, the most similar first")
        found = lookalikes.page(connection, selection, selection.like, limit)
    elif selection.skymap:
        found = map_search.page(connection, selection, sort, limit, after, before)
    else:
        sort = sort or usual_sort(selection)
        found = search.search(connection, selection, sort, limit, after, before)
    return found._replace(rows=[row | separation_of(row, selection) for row in found.rows])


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


def _check_classes(connection: Connection, selection: Selection) -> None:
    """A misspelt class would give an empty list. A user's own model may have any classes."""
    tree = default_tree()
    for name in selection.classes:
        if name in (*tree.class_names, UNCLASSIFIED) or search.has_class(connection, name):
            continue
        if name in tree.kind_names:
            raise FluxbrokerError(f"classes: {kind_is_no_class(name, tree)}")
        usual = ", ".join(tree.class_names)
        raise FluxbrokerError(f"classes: there is no {name!r}; try {usual} or {UNCLASSIFIED}")
    ranked = selection.probability_of
    if (
        ranked
        and ranked not in (*tree.nodes, ANY_SUPERNOVA)
        and not search.has_probability(connection, ranked)
    ):
        usual = ", ".join(tree.nodes)
        raise FluxbrokerError(
            f"probability_of: there is no {ranked!r}; try {usual} or {ANY_SUPERNOVA}"
        )
