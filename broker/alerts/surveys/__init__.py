"""The surveys whose packets can be read. Each has a module here, and an entry in `SURVEYS`."""

from broker.alerts.surveys import elasticc, plasticc, rubin, table, ztf

SURVEYS = (rubin.SURVEY, ztf.SURVEY, elasticc.SURVEY, plasticc.SURVEY, table.SURVEY)
