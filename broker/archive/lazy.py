"""The classifier, mapped over an LSDB catalogue."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from broker.archive.answers import Answerer
from broker.archive.job import Job, Options
from broker.archive.layout import layout_of
from broker.base.errors import FluxbrokerError
from broker.base.extras import require_lsdb

if TYPE_CHECKING:
    from lsdb import Catalog
    from nested_pandas import NestedFrame


def classify_catalog(
    catalog: "Catalog",
    *,
    flux_unit: str | None = None,
    model: str | Path | None = None,
    prior: Mapping[str, float] = {},
    forecast: float | None = None,
) -> "Catalog":
    """From an LSDB catalogue with nested light curves to one of answers. It needs the `lsdb` extra.

    No light curve is read until the result is computed or written. It has a row for each object,
    with the catalogue's id and position and then the columns of `classify`, whose options these
    are. An object that cannot be read has the status `failed`, and its `reason` says why.
    """
    require_lsdb("classify_catalog")
    from lsdb import Catalog

    if not isinstance(catalog, Catalog):
        raise FluxbrokerError(
            f"give what `lsdb.open_catalog` returns, and not a {type(catalog).__name__}"
        )
    options = Options.of(flux_unit, model, "compiled", prior, forecast)
    info, schema = catalog.hc_structure.catalog_info, _as_arrow(catalog.meta).schema
    position = info.ra_column, info.dec_column
    job = Job.of(layout_of(schema, *position, flux_unit, catalog.name, catalog.name), options)
    return catalog.map_partitions(
        _classify_partition, job, meta=_classify_partition(catalog.meta, job)
    )


def _as_arrow(objects: "NestedFrame") -> pa.Table:
    return pa.Table.from_pandas(objects, preserve_index=False, nthreads=1)


def _classify_partition(objects: "NestedFrame", job: Job) -> pd.DataFrame:
    answerer = Answerer(job)
    answers = answerer.answers(_as_arrow(objects)).to_pandas(types_mapper=pd.ArrowDtype)
    for text in answerer.tally.warnings:
        warnings.warn(text, stacklevel=2)
    kept = pd.DataFrame(objects[job.layout.kept]).reset_index(drop=True)
    return pd.concat([kept, answers], axis="columns").set_axis(objects.index)
