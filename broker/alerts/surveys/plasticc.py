"""The packets of `fluxbroker replay`, which borrow Rubin's field names and add a photo-z."""

from broker.alerts.alert import Alert
from broker.alerts.fields import Fields, Survey
from broker.alerts.plan import Wanted
from broker.alerts.surveys import rubin
from broker.context.record import FROM_SURVEY, PLASTICC_FACTS, Context


def _read(fields: Fields) -> list[Alert]:
    fixed = PLASTICC_FACTS | {"redshift_source": FROM_SURVEY}
    facts = {
        "ra": fields.number("diaSource.ra"),
        "dec": fields.number("diaSource.dec"),
        "redshift": fields.number("diaObject.hostPhotoZ"),
        "redshift_err": fields.number("diaObject.hostPhotoZErr"),
    }
    return fields.alerts(
        list(map(str, fields.integer("diaSource.diaObjectId"))),
        rubin.points_of(fields),
        Context.of_each(facts, common=fixed),
        alert_id_field="diaSource.diaSourceId",
    )


SURVEY = Survey(
    name="plasticc",
    schema_prefix="fluxbroker.v1.ReplayAlert",
    needs=rubin.NEEDS,
    bands=rubin.BANDS,
    wanted=Wanted(
        rubin.GROUPS,
        columns=tuple(rubin.POINT_COLUMNS),
        head=(
            "diaSource.diaSourceId",
            "diaSource.diaObjectId",
            "diaSource.ra",
            "diaSource.dec",
            "diaObject.hostPhotoZ",
            "diaObject.hostPhotoZErr",
        ),
    ),
    read=_read,
)
