"""The overview, lists and the search box. All of a page's state is in its URL."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import default_tree
from broker.context.angles import parse_position
from broker.objects.facts import slug
from broker.objects.listing import SORT_WORDS, Page, extra_facts
from broker.objects.selection import Selection
from broker.service.hints import why_no_objects
from broker.store.lookup import NotFound
from broker.web.api import Broker
from broker.web.forms import Form
from broker.web.render import render

router = APIRouter()

CONFIDENT = 0.7
SEARCH_ARCSEC = 10


class ListForm(Page):
    count: Literal["all"] | None = None


@router.get("/")
def overview(request: Request, broker: Broker) -> Response:
    classes = default_tree().supernova_classes
    confident = Selection(classes=classes, min_probability=CONFIDENT)
    state = broker.overview()
    last = state.last_batch_at
    return render(
        request,
        "overview.html",
        state=state,
        listing=broker.page(confident, "youngest", 10),
        link=urlencode(
            {"classes": classes, "min_probability": CONFIDENT, "sort": "youngest"}, True
        ),
        quiet_minutes=last and (datetime.now(UTC) - last).total_seconds() // 60,
    )


@router.get("/objects")
def object_list(request: Request, broker: Broker) -> Response:
    form, found = Form(ListForm, request, broker), dict[str, Any]()
    if page := form.value:
        with form.noting_refusals():
            listing = broker.page(page, page.sort, page.limit, page.after, page.before)
            count: int | None = len(listing.rows)
            if listing.next or page.after or page.before:
                count = broker.count(page, page.sort, quick=not page.count)
            found = {"listing": listing, "count": count, "extras": extra_facts(page, page.sort)}
            found["events"] = broker.skymaps.in_words(page)
            if count == 0:
                found["hint"] = why_no_objects(broker, page, page.sort)
    return render(request, "list.html", form.status, form=form, sorts=SORT_WORDS, **found)


@router.get("/find")
def find(broker: Broker, name: str) -> Response:
    """An id, a TNS name or a position."""
    with suppress(NotFound):
        return RedirectResponse(f"/objects/{slug(broker.look_up(name).facts)}", 303)
    try:
        parse_position(name)
    except FluxbrokerError:
        raise NotFound(
            f"no object {name[:100]!r} is stored. "
            "Give an id, a TNS name, or a position such as 00:03:15.4 +16:08:44"
        ) from None
    cone: dict[str, Any] = {"position": name, "radius_arcsec": SEARCH_ARCSEC}
    rows = broker.page(Selection.of(**cone), None, 2).rows
    if len(rows) == 1:
        return RedirectResponse(f"/objects/{slug(rows[0])}?{urlencode({'position': name})}", 303)
    return RedirectResponse(f"/objects?{urlencode(cone)}", 303)
