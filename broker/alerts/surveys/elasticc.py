"""ELAsTiCC's packets: v0_9, its draft, and v0_9_1."""

from broker.alerts import fields as f
from broker.alerts.alert import Alert
from broker.alerts.plan import Wanted
from broker.alerts.surveys.rubin import GROUPS, WAVELENGTH_OF_LETTER

PHOTO_Z = ("diaObject", "hostgal_zphot")
WANTED = Wanted(
    GROUPS,
    {"midPointTai": f.TIME, "filterName": f.BAND, "psFlux": f.FLUX, "psFluxErr": f.FLUX_ERR},
    {
        ("alertId",): f.PACKET,
        ("diaSource", "diaSourceId"): f.ALERT,
        ("diaSource", "diaObjectId"): f.OBJECT,
        ("diaSource", "ra"): f.RA,
        ("diaSource", "decl"): f.DEC,
        ("diaObject", "diaObjectId"): f.HEAD_EXTRA,
        PHOTO_Z: f.REDSHIFT,
    },
)


def read(fields: f.Fields, njy_per_count: float) -> Alert:
    points = fields.points
    number = fields.integer(f.OBJECT) or fields.integer(f.HEAD_EXTRA)
    return f.build(
        fields,
        "elasticc",
        str(number) if number else "",
        (
            points[f.TIME],
            f.by_code(points[f.BAND], WAVELENGTH_OF_LETTER),
            points[f.FLUX] * njy_per_count,
            points[f.FLUX_ERR] * njy_per_count,
            points[f.GROUP] != f.FORCED,
        ),
    )
