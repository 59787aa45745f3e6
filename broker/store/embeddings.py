"""Each id's current embedding."""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from broker.classifier.answer import Answer
from broker.classifier.extras import EMBEDDING_TYPE
from broker.objects.tracking import Tracked
from broker.store.bulk import id_array
from broker.store.database import Connection
from broker.store.tables import embeddings

_WRITE = sa.text("""
    INSERT INTO embeddings (object, embedding_version, embedding)
    SELECT object, version, decode(hex, 'hex')
    FROM json_to_recordset(:rows) AS new (object bigint, version text, hex text)
    ON CONFLICT (object) DO UPDATE
        SET embedding_version = excluded.embedding_version, embedding = excluded.embedding
""")


def write(connection: Connection, latest: Mapping[Tracked, Answer]) -> None:
    rows, gone = [], []
    for tracked, answer in latest.items():
        if answer.embedding:
            digits = np.array(answer.embedding, EMBEDDING_TYPE).tobytes().hex()
            rows.append({"object": tracked.id, "version": answer.embedding_version, "hex": digits})
        elif tracked.stored.top_class:
            gone.append(tracked.id)
    if rows:
        connection.execute(_WRITE, {"rows": to_json(rows).decode()})
    if gone:
        connection.execute(
            embeddings.delete().where(embeddings.c.object == sa.any_(id_array(gone)))
        )
