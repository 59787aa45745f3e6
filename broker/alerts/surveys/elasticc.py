"""ELAsTiCC's packets: v0_9, its draft, and v0_9_1."""

from broker.alerts.alert import Alert
from broker.alerts.fields import FORCED, Fields, PacketPoints, Survey
from broker.alerts.needs import CODE, ID, NUMBER, Needs, within
from broker.alerts.plan import Wanted
from broker.alerts.surveys import rubin
from broker.context.record import FROM_SURVEY, Context
from broker.photometry.units import PLASTICC_ZERO_POINT, njy_per_count

_PHOTO_Z = "diaObject.hostgal_zphot"
_COLUMNS = {"midPointTai": NUMBER, "filterName": CODE, "psFlux": NUMBER, "psFluxErr": NUMBER}
_DRAFT_NJY_PER_COUNT = float(njy_per_count(PLASTICC_ZERO_POINT))


def _read(fields: Fields) -> list[Alert]:
    # SNANA's packet writer rescales to nJy. The draft, which has no photo-z, predates that.
    is_draft = _PHOTO_Z not in fields.schema_fields and "cutoutDifference" in fields.schema_fields
    scale = _DRAFT_NJY_PER_COUNT if is_draft else 1.0
    points = PacketPoints(
        mjd=fields.column("midPointTai"),
        wavelength_aa=fields.wavelengths("filterName"),
        flux_njy=fields.column("psFlux") * scale,
        flux_err_njy=fields.column("psFluxErr") * scale,
        detected=fields.groups != FORCED,
        flagged=fields.flagged,
    )
    facts = {
        "ra": fields.number("diaSource.ra"),
        "dec": fields.number("diaSource.decl"),
        "redshift": fields.number(_PHOTO_Z),
        "redshift_err": fields.number(f"{_PHOTO_Z}_err"),
        "mwebv": fields.number("diaObject.mwebv"),  # unlike PLAsTiCC's, these fluxes hold the dust
    }
    numbers = _first_given(fields, "diaSource.diaObjectId", "diaObject.diaObjectId")
    return fields.alerts(
        [str(number) if number else "" for number in numbers],
        points,
        Context.of_each(facts, common={"redshift_source": FROM_SURVEY, "simulated": True}),
        alert_id_field="diaSource.diaSourceId",
        packet_id=_first_given(fields, "alertId", "diaSource.diaSourceId"),
    )


def _first_given(fields: Fields, path: str, other_path: str) -> list[int]:
    pairs = zip(fields.integer(path), fields.integer(other_path), strict=True)
    return [one or other for one, other in pairs]


SURVEY = Survey(
    name="elasticc",
    schema_prefix="elasticc.",
    needs=Needs(
        {"alertId": ID, "diaObject.mwebv": NUMBER}
        | within("diaSource", diaSourceId=ID, diaObjectId=ID, ra=NUMBER, decl=NUMBER)
        | within(*rubin.GROUPS, **_COLUMNS),
        parts=[{_PHOTO_Z: NUMBER, f"{_PHOTO_Z}_err": NUMBER}],
    ),
    bands=rubin.BANDS,
    wanted=Wanted(
        rubin.GROUPS,
        columns=tuple(_COLUMNS),
        head=(
            "alertId",
            "diaSource.diaSourceId",
            "diaSource.diaObjectId",
            "diaSource.ra",
            "diaSource.decl",
            "diaObject.diaObjectId",
            "diaObject.mwebv",
            _PHOTO_Z,
            f"{_PHOTO_Z}_err",
        ),
    ),
    read=_read,
)
