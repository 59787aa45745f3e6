"""The objects of a study, from a user's files or from a broker's database."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.base.parallel import in_groups
from broker.classifier.offline import CHUNK_OBJECTS, Asked, questions_in, read_metadata
from broker.classifier.questions import Question
from broker.context.record import FROM_USER, SPECTROSCOPIC, Context
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader

if TYPE_CHECKING:
    from broker.service.client import Client


class Source(Protocol):
    """It can be gone through again, so that only the chosen light curves are ever all in memory."""

    @property
    def n_objects(self) -> int:
        """Known once the first has come."""

    @property
    def junk(self) -> Collection[str]:
        """The ids that people have marked so."""

    @property
    def description(self) -> str:
        """How the input was understood."""

    def questions(self, only: Collection[str] | None = None) -> Iterator[Asked]: ...


class Files:
    junk = ()

    def __init__(self, reader: CurveReader, metadata: TableLike | None) -> None:
        self._reader, self._contexts = reader, read_metadata(metadata)

    @property
    def n_objects(self) -> int:
        return self._reader.n_objects

    @property
    def description(self) -> str:
        return self._reader.description

    def questions(self, only: Collection[str] | None = None) -> Iterator[Asked]:
        curves = (pair for pair in self._reader if only is None or pair[0] in only)
        yield from questions_in(self._reader, self._contexts, curves)
        if only is None:
            self._reader.warn_of_drops()


class Stored:
    """A redshift from your team's spectrum takes the place of a catalogue's."""

    def __init__(self, client: "Client", objects: Any) -> None:
        needed = ["survey", "object_id", "mark", "team_redshift", "catalogs"]
        if not isinstance(objects, pd.DataFrame) or not set(needed) <= set(objects.columns):
            raise FluxbrokerError("with a client, give a table from client.objects()")
        rows = objects[needed].drop_duplicates(["survey", "object_id"])
        rows["name"] = rows["survey"].astype(str) + ":" + rows["object_id"].astype(str)
        is_shared = rows["object_id"].duplicated(keep=False)
        self._rows = rows.set_axis(rows["name"].where(is_shared, rows["object_id"]))
        self._client, self.n_objects = client, len(rows)
        self.description = f"Read {len(rows):,} stored objects"
        self.junk = self._rows.index[self._rows["mark"] == "junk"].tolist()

    def questions(self, only: Collection[str] | None = None) -> Iterator[Asked]:
        rows: Iterable[Any] = self._rows.itertuples()
        for chunk in in_groups((r for r in rows if only is None or r.Index in only), CHUNK_OBJECTS):
            stored = self._client.questions([row.name for row in chunk])
            for row, (curve, context) in zip(chunk, stored.values(), strict=True):
                own = Context.of(
                    redshift=row.team_redshift,
                    redshift_source=FROM_USER,
                    redshift_kind=SPECTROSCOPIC,
                )
                yield Asked(row.Index, Question(curve, own.over(context)), row.catalogs)
