"""The objects that look most like one: those whose embeddings lie nearest to its own.

Plain Postgres has no index for that, and one would cost every alert some write-ahead log. So a
sample gives a radius that should hold enough objects, Postgres sends only the embeddings in a box
around that ball, and numpy measures them. The answer is exact, whatever the sample was.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from broker.base.arrays import Array
from broker.base.errors import FluxbrokerError
from broker.classifier.extras import EMBEDDING_TYPE
from broker.objects.selection import Selection
from broker.store import counts, lookup, search
from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.search import Listed, Test
from broker.store.tables import embeddings, objects

SAMPLE_ROWS = 30_000
SAMPLE_NEAREST = 200  # of the sample, which are tested against the conditions
SAMPLE_SPARE = 4  # more of the sample within the radius than the page needs on average
PART_ROWS = 8_192  # of embeddings that are measured at a time, which stay in the processor's cache

o, e = objects.c, embeddings.c
_ID_TYPE = np.dtype(">i8")  # as `int8send` gives it
# Every number that an embedding can hold, in a row for each value of its high byte.
_NUMBERS = np.nan_to_num(np.arange(2**16, dtype="<u2").view(EMBEDDING_TYPE)).reshape(256, 256)


class _Measured(NamedTuple):
    ids: Array
    distances: Array

    def nearest(self, count: int) -> "_Measured":
        """In order."""
        places = np.arange(len(self.ids))
        if count < len(places):
            places = np.flatnonzero(self.distances <= np.partition(self.distances, count)[count])
        places = places[np.lexsort((self.ids[places], self.distances[places]))][:count]
        return _Measured(self.ids[places], self.distances[places])

    def where(self, is_kept: Array) -> "_Measured":
        return _Measured(self.ids[is_kept], self.distances[is_kept])


class _Search:
    def __init__(self, connection: Connection, selection: Selection, name: str) -> None:
        self._connection, self._own_rows = connection, lookup.rows_of(connection, name)
        own = connection.execute(sa.select(embeddings).where(e.object == self._own_rows[0])).first()
        if own is None:
            raise FluxbrokerError(
                f"like: {name} has no embedding to compare, since it is not classified, or its "
                "model gives none. After an upgrade, `fluxbroker reclassify` makes them"
            )
        self._version, self._wanted = own.embedding_version, np.array(own.embedding, np.float32)
        self._passes = [sa.and_(*one) for one in search.all_tests(connection, selection, "newest")]

    def nearest(self, count: int) -> _Measured:
        """Of those that meet the conditions."""
        share = min(SAMPLE_ROWS / max(counts.n_objects(self._connection), 1), 1.0)
        ids, sample = self._read(embeddings.tablesample(100 * share))
        near = self._passing(self._measured(ids, sample).nearest(SAMPLE_NEAREST))
        if (place := int(count * share) + SAMPLE_SPARE) < len(near.ids):
            radius = near.distances[place]
            boxed = self._measured(*self._read(embeddings, *self._box(radius, sample)))
            found = self._passing(boxed.where(boxed.distances <= radius))
            if len(found.ids) >= count:
                return found.nearest(count)
        # Few of its neighbours meet the conditions, so the search starts from those.
        parts = (self._read(embeddings, e.object == o.id, passes) for passes in self._passes)
        nothing = ids[:0], sample[:0]
        return self._measured(*map(np.concatenate, zip(nothing, *parts, strict=True))).nearest(
            count
        )

    def _box(self, radius: float, sample: Array) -> Sequence[Test]:
        """Test each number's high byte, with the tests that most of the sample fails first."""
        tests = {}
        for axis, centre in enumerate(self._wanted):
            is_near = (np.abs(_NUMBERS.astype(np.float32) - centre) <= 1.001 * radius).any(1)
            bits = sa.func.decode(np.packbits(is_near, bitorder="little").tobytes().hex(), "hex")
            test = sa.func.get_bit(bits, sa.func.get_byte(e.embedding, 2 * axis + 1)) == 1
            tests[test] = is_near[sample[:, axis].view("<u2") >> 8].mean()
        return sorted(tests, key=tests.__getitem__)

    def _read(self, table: sa.FromClause, *tests: Test) -> tuple[Array, Array]:
        """The ids and embeddings of some rows, which Postgres sends as two strings."""
        is_comparable = table.c.embedding_version == self._version
        ids_joined, joined = (
            sa.func.string_agg(one, "", type_=sa.LargeBinary).filter(is_comparable)
            for one in (sa.func.int8send(table.c.object), table.c.embedding)
        )
        ids, packed = self._connection.execute(sa.select(ids_joined, joined).where(*tests)).one()
        numbers = np.frombuffer(packed or b"", EMBEDDING_TYPE).reshape(-1, len(self._wanted))
        return np.frombuffer(ids or b"", _ID_TYPE).astype(int), numbers

    def _measured(self, ids: Array, others: Array) -> _Measured:
        """Without the object itself."""
        squares = np.empty(len(ids), np.float32)
        for start in range(0, len(ids), PART_ROWS):
            apart = others[start : start + PART_ROWS].astype(np.float32) - self._wanted
            squares[start : start + PART_ROWS] = np.einsum("ij,ij->i", apart, apart)
        return _Measured(ids, np.sqrt(squares)).where(~np.isin(ids, self._own_rows))

    def _passing(self, some: _Measured) -> _Measured:
        query = sa.select(o.id).where(o.id == sa.any_(id_array(some.ids.tolist())))
        passing = self._connection.scalars(query.where(sa.or_(sa.false(), *self._passes))).all()
        return some.where(np.isin(some.ids, passing))


def page(connection: Connection, selection: Selection, name: str, limit: int) -> Listed:
    """Of those that meet the conditions, most similar first. Each row has its `dissimilarity`."""
    best = _Search(connection, selection, name).nearest(limit)
    listed = search.with_ids(connection, selection, best.ids.tolist())
    for row, distance in zip(listed.rows, best.distances.tolist(), strict=True):
        row["dissimilarity"] = round(distance, 4)
    return listed
