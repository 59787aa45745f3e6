"""The light curves of ZTF's data releases, as their Parquet files and HATS catalogues have them.

They are measured on the science images, so a magnitude holds all of a star's or a host's light.
The models read differences from a template. Each object's median flux in a band stands in for one.
"""

import pandas as pd

from broker.photometry import times, units
from broker.tables.conventions import values
from broker.tables.formats.brokers import ids_in
from broker.tables.formats.ztf_alerts import BANDS
from broker.tables.metadata import facts_in
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

BAND = "filterid"


def reader_for(rows: Rows, header: Header) -> Reader | None:
    if not all(name in rows for name in ("hmjd", BAND, "mag", "mag_err")):
        return None
    words = "AB magnitudes, less each object's median flux in the band; heliocentric MJD"
    return Reader(
        "ZTF's data release", words, _read, BANDS.get, own_flags="catflags", needs_all_rows=True
    )


def _read(rows: Rows) -> Measured:
    mag = values.measured(rows.numbers("mag"))
    flux, err = units.flux_from_magnitudes(mag, rows.numbers("mag_err"))
    flagged = rows.numbers_or_nan("catflags") > 0  # the release notes' cut for clean points
    ids, bands = ids_in(rows, "object_id", "oid"), rows.text(BAND)
    sound = pd.Series(flux, rows.frame.index).mask(flagged)
    medians = sound.groupby(bands if ids is None else [ids, bands]).transform("median")
    difference = flux - medians.fillna(0.0).to_numpy()
    position = rows.frame.rename(columns={"objra": "ra", "objdec": "dec"})
    return Measured(
        times.mjd_from_utc(rows.numbers("hmjd")),  # at most 8 minutes from the time on Earth
        bands,
        difference,
        err,
        values.is_significant(difference, err),
        flagged,
        ids=ids,
        facts=facts_in(Rows(rows.source, position.loc[:, ~position.columns.duplicated()])),
    )
