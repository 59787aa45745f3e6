"""PLAsTiCC's light curves, from Kaggle or Zenodo."""

from broker.context.record import PLASTICC_FACTS
from broker.photometry.bands import BY_NAME
from broker.photometry.units import PLASTICC_ZERO_POINT
from broker.tables.conventions import scale as scales
from broker.tables.conventions import times, values
from broker.tables.formats.plain import columns_of
from broker.tables.rows import Rows
from broker.tables.sheet import Header, Measured, Reader

_BANDS = {
    f"{number}{tail}": BY_NAME[f"lsst{letter}"]
    for number, letter in enumerate("ugrizy")
    for tail in ("", ".0", ",0")
}


def reader_for(rows: Rows, header: Header) -> Reader | None:
    if "band" in rows or not {"passband", "flux", "flux_err"} <= set(rows.frame.columns):
        return None
    if not rows.text("passband").isin(list(_BANDS)).any():
        return None
    columns = columns_of(rows, header)
    scale = scales.stated_scale(rows, columns, header) or scales.at_zero_point(PLASTICC_ZERO_POINT)

    def read(rows: Rows) -> Measured:
        rows.refuse(
            rows.each("passband", lambda bands: ~bands.isin([*_BANDS, ""])),
            "passband",
            "is not one of PLAsTiCC's 0 to 5; for band names, call the column `band`",
        )
        flux, err, detected = values.from_fluxes(
            rows.numbers("flux"),
            rows.numbers("flux_err"),
            values.marks_of(rows, columns),
            blanks_are_limits=False,
        )
        factor = scale.njy_per_unit(rows)
        return Measured(
            times.mjd_of(rows, columns["time"]),
            rows.text("passband"),
            flux * factor,
            err * factor,
            detected,
            ids=rows.ids(columns["id"].name) if "id" in columns else None,
        )

    return Reader("PLAsTiCC's table", scale.words, read, _BANDS.get, facts=PLASTICC_FACTS)
