"""The surveys whose packets can be read. Each has a module here, and an entry in `SURVEYS`."""

from collections.abc import Collection

from broker.alerts.alert import Unreadable
from broker.alerts.fields import Survey
from broker.alerts.plan import Path
from broker.alerts.surveys import elasticc, plasticc, rubin, table, ztf

SURVEYS = (rubin.SURVEY, ztf.SURVEY, elasticc.SURVEY, plasticc.SURVEY, table.SURVEY)


def survey_of(schema_name: str, fields: Collection[Path]) -> Survey:
    """By the schema's name. Where another broker has renamed it, the first whose field it has."""
    named = [survey for survey in SURVEYS if schema_name.startswith(survey.schema_prefix)]
    for survey in named or SURVEYS:
        if survey.signature in fields:
            return survey
    known = ", ".join(survey.name for survey in SURVEYS)
    raise Unreadable(f"the schema is not that of an alert from a known survey: {known}")
