"""A night's targets: the page, the table, the starlist and the sheets."""

import threading
from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from broker.base.errors import FluxbrokerError
from broker.objects.contradictions import contradiction
from broker.objects.selection import Selection
from broker.objects.typed import Text
from broker.observing.advice import Advice, advise
from broker.observing.night import Night
from broker.observing.plan import Plan, Target
from broker.observing.sites import find_site, site_names
from broker.observing.starlist import starlist
from broker.observing.targets import night_of, one_target, plan_night
from broker.service.client import Client
from broker.web.api import Broker
from broker.web.charts import airmass_chart
from broker.web.downloads import attachment, table_response
from broker.web.forms import Form
from broker.web.render import render
from broker.web.slots import Slots

router = APIRouter()

PAGE_ROWS, MAX_TRACKS, MAX_SHEETS = 100, 14, 20
MAX_SHEET_REQUESTS = 4  # at once: one is drawn, and each of the others holds a thread as it waits

_sheet_requests = Slots(MAX_SHEET_REQUESTS, "requests for sheets")
_drawing = threading.Lock()  # matplotlib is not safe across threads


class NightForm(Selection):
    site: Text | None = Field(None, description="Such as palomar, or latitude,longitude.")
    date: Text | None = Field(None, description="Of the evening there. Default: the coming night.")
    limiting_magnitude: float | None = None
    max_airmass: float | None = None
    include_typed: bool = False

    def night(self, client: Client) -> Night:
        if self.site is None:
            raise FluxbrokerError("site: name one, such as palomar")
        limits = self.limiting_magnitude, self.max_airmass
        return night_of(find_site(self.site, client.settings.sites, *limits), self.date)

    def plan(self, client: Client) -> Plan:
        return plan_night(client, self.night(client), self, include_typed=self.include_typed)


class NightQuery(NightForm):
    format: Literal["json", "csv", "parquet", "votable", "starlist"] = "json"


@router.get("/api/tonight")
def get_targets(broker: Broker, query: Annotated[NightQuery, Query()]) -> Response:
    """What is worth a spectrum from a site on a night, best first."""
    plan = query.plan(broker)
    stem = f"targets-{plan.night.evening}"
    if query.format == "starlist":
        return Response(starlist(plan.targets), 200, attachment(f"{stem}.txt"), "text/plain")
    return table_response(plan.frame(), query.format, stem)


@router.get("/tonight", include_in_schema=False)
def tonight_page(request: Request, broker: Broker) -> Response:
    form, plan, advice = Form(NightForm, request, broker), None, None
    if form.value and form.value.site:
        with form.noting_refusals():
            plan = form.value.plan(broker)
            if not plan.targets:
                advice = advise(broker, plan, form.value, form.value.include_typed)
    return render(
        request,
        "tonight.html",
        form.status,
        form=form,
        sites=site_names(broker.settings.sites),
        plan=plan,
        targets=plan and plan.targets[:PAGE_ROWS],
        chart=plan and plan.targets and airmass_chart(plan.night, plan.targets[:MAX_TRACKS]),
        clash=form.value and contradiction(form.value),
        advice=advice,
        advice_text=advice and _in_words(advice, form),
        most_sheets=MAX_SHEETS,
    )


def _in_words(advice: Advice, form: Form[NightForm]) -> str:
    def field(name: str) -> str:
        return f"“{form.label(name)}”"

    return advice.in_words(
        lambda name, value: field(name) if value is True else f"{field(name)} set to {value}", field
    )


@router.get("/sheets", include_in_schema=False)
def all_sheets(broker: Broker, query: Annotated[NightForm, Query()]) -> Response:
    with _sheet_requests:
        plan = query.plan(broker)
        if not plan.targets:
            raise FluxbrokerError("there is no target to make a sheet for")
        return _sheets(broker, query, plan.night, plan.targets[:MAX_SHEETS])


@router.get("/sheets/{name:path}", include_in_schema=False)
def one_sheet(broker: Broker, name: str, query: Annotated[NightForm, Query()]) -> Response:
    with _sheet_requests:
        night = query.night(broker)
        return _sheets(broker, query, night, [one_target(broker, night, name)])


def _sheets(client: Client, query: NightForm, night: Night, targets: Sequence[Target]) -> Response:
    from broker.plots.sheets import sheets_pdf  # no page needs matplotlib

    stored = [(target, client.look_up(target.name)) for target in targets]
    with _drawing:
        body = sheets_pdf(night, query.site or "", stored)
    stem = targets[0].facts["object_id"] if len(targets) == 1 else "sheets"
    return Response(body, 200, attachment(f"{stem}-{night.evening}.pdf"), "application/pdf")
