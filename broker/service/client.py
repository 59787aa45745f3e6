"""Read what a broker has stored. The command line and the web page read through this too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import CLASSES, in_usual_order
from broker.gp.spectrum import spectrum
from broker.objects.selection import MAX_PAGE_SIZE, Page, Selection, Sort
from broker.photometry.bands import band_name
from broker.photometry.curve import LightCurve
from broker.service.settings import Settings
from broker.store import counts, lookup, migrate, search
from broker.store.database import open_database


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
        migrate.check(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def objects(
        self,
        classes: str | Sequence[str] | None = None,
        *,
        min_probability: float | None = None,
        max_age_days: float | None = None,
        max_magnitude: float | None = None,
        trend: Literal["rising", "fading"] | None = None,
        survey: str | None = None,
        since: float | str | None = None,
        until: float | str | None = None,
        ra: float | None = None,
        dec: float | None = None,
        radius_arcsec: float | None = None,
        sort: Sort = "newest",
        limit: int | None = None,
    ) -> pd.DataFrame:
        """The objects that meet all that is given, each with its current answer."""
        given = {name: value for name, value in locals().items() if name not in ("self", "limit")}
        page = Page.of(**given)
        return self.all_of(page, page.sort, limit).frame()

    def photometry(self, name: str) -> pd.DataFrame:
        """As a plain table in nJy, which `classify` reads."""
        stored = self.look_up(name)
        return photometry_frame(stored.facts["object_id"], stored.curve)

    def history(self, name: str) -> pd.DataFrame:
        """The object's answers, oldest first."""
        return history_frame(self.look_up(name))

    def spectrum(self, name: str, day: float) -> pd.DataFrame:
        """The GP's flux by wavelength, `day` days after the first detection."""
        return spectrum(self.look_up(name).curve, day)

    def page(
        self, selection: Selection, sort: Sort, limit: int, after: str | None = None
    ) -> Listing:
        with self._database.reading() as connection:
            for name in selection.classes:
                if name.lower() not in map(str.lower, CLASSES) and not search.has_class(
                    connection, name
                ):
                    raise FluxbrokerError(
                        f"classes: there is no {name!r}; try {', '.join(CLASSES)}"
                    )
            rows, following, now = search.search(connection, selection, sort, limit, after)
        for row in rows:
            row["age_days"] = row["first_mjd"] and now - row["first_mjd"]
        return Listing(rows, following, now)

    def all_of(self, selection: Selection, sort: Sort, limit: int | None) -> Listing:
        rows: list[dict[str, Any]] = []
        after = None
        while True:
            size = MAX_PAGE_SIZE if limit is None else min(limit - len(rows), MAX_PAGE_SIZE)
            if size < 1:
                raise FluxbrokerError("limit: must be at least 1")
            part = self.page(selection, sort, size, after)
            rows += part.rows
            if (after := part.next) is None or len(rows) == limit:
                return Listing(rows, after, part.survey_mjd)

    def look_up(self, name: str) -> lookup.StoredObject:
        with self._database.reading() as connection:
            return lookup.look_up(connection, str(name))

    def overview(self) -> counts.Overview:
        with self._database.reading() as connection:
            return counts.overview(connection)

    def check(self) -> None:
        """Raise unless the database answers and has this release's tables."""
        migrate.check(self._database)


def _frame(rows: Sequence[Mapping[str, Any]], columns: Iterable[str]) -> pd.DataFrame:
    odds = pd.DataFrame([row["probabilities"] or {} for row in rows], dtype=float)
    frame = pd.DataFrame(rows, columns=list(columns))
    numbers = {"ra", "dec", "top_probability", "magnitude", "first_mjd", "last_mjd", "redshift"}
    frame = frame.astype(dict.fromkeys((numbers | {"age_days"}) & set(frame.columns), float))
    return frame.join(odds[in_usual_order(odds.columns)].add_prefix("p_"))


def history_frame(stored: lookup.StoredObject) -> pd.DataFrame:
    return _frame(stored.history, (name for name in stored.history[0] if name != "probabilities"))


def photometry_frame(object_id: str, curve: LightCurve) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "object_id": object_id,
            "mjd": curve.mjd,
            "band": list(map(band_name, curve.wavelength_aa.tolist())),
            "flux": curve.flux_njy,
            "flux_err": curve.flux_err_njy,
            "detected": curve.detected,
        }
    )
