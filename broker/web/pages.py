"""The pages, and the plots in them. They need no script, and all their state is in the URL."""

import threading
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote, urlencode

import jinja2
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import CLASSES, SUPERNOVA_CLASSES, in_usual_order
from broker.context.record import described
from broker.gp.spectrum import points_near
from broker.objects.selection import MAX_PAGE_SIZE, Page, Selection, Sort
from broker.photometry.peak import main_peak
from broker.photometry.times import datetime_from_mjd
from broker.plots.objects import object_figure, spectrum_figure
from broker.plots.style import png
from broker.web.api import Broker, Day

router = APIRouter()

CONFIDENT = 0.7

Units = Literal["flux", "mag"]
Span = Literal["event", "all"]

_drawing = threading.Lock()  # matplotlib is not safe across threads
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("broker.web"), autoescape=True, undefined=jinja2.StrictUndefined
)


def _number(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)


def _date(mjd: float | None) -> str:
    return f"{datetime_from_mjd(mjd):%Y-%m-%d %H:%M}" if mjd and 0 < mjd < 1e6 else "–"


def _slug(row: dict[str, Any]) -> str:
    return quote(f"{row['survey']}:{row['object_id']}", safe=":")


_templates.filters.update(number=_number, date=_date, slug=_slug, in_usual_order=in_usual_order)


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    def query(**changes: object) -> str:
        """This page's parameters with some changed, or with None left out."""
        kept = [(k, v) for k, v in request.query_params.multi_items() if k not in changes]
        return urlencode([*kept, *((k, v) for k, v in changes.items() if v is not None)])

    page = _templates.get_template(template)
    return HTMLResponse(page.render(given=request.query_params, query=query, **values), status)


@router.get("/")
def overview(request: Request, broker: Broker) -> Response:
    confident = Selection(classes=SUPERNOVA_CLASSES, min_probability=CONFIDENT)
    state = broker.overview()
    last = state.last_batch_at
    return render(
        request,
        "overview.html",
        state=state,
        listing=broker.page(confident, "youngest", 10),
        link=urlencode(
            {"classes": SUPERNOVA_CLASSES, "min_probability": CONFIDENT, "sort": "youngest"}, True
        ),
        quiet_minutes=last and (datetime.now(UTC) - last).total_seconds() // 60,
    )


@router.get("/objects")
def object_list(request: Request, broker: Broker, page: Annotated[Page, Query()]) -> Response:
    return render(
        request,
        "list.html",
        page=page,
        listing=broker.page(page, page.sort, page.limit, page.after),
        classes=in_usual_order({*CLASSES, *broker.top_classes()}),
        conditions=Selection.conditions(),
        sorts=get_args(Sort),
        most=MAX_PAGE_SIZE,
    )


@router.get("/find")
def find(broker: Broker, name: str) -> Response:
    return RedirectResponse(f"/objects/{_slug(broker.look_up(name).facts)}", 303)


@router.get("/objects/{name:path}")
def object_page(
    request: Request,
    broker: Broker,
    name: str,
    units: Units = "flux",
    span: Span = "event",
    day: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> Response:
    stored = broker.look_up(name)
    curve, no_spectrum = stored.curve, None
    if day is None and stored.facts["first_mjd"]:
        peak = main_peak(curve.mjd, curve.flux_njy, curve.flux_err_njy)
        day = round(float(curve.mjd[peak]) - stored.facts["first_mjd"], 1)
    try:
        points_near(curve, day or 0.0)
    except FluxbrokerError as error:
        no_spectrum = str(error)
    values: dict[str, Any] = {
        "units": units,
        "span": span,
        "day": day or 0.0,
        "no_spectrum": no_spectrum,
        "context": described(stored.facts),
        "neighbours": stored.neighbours,
    }
    return render(request, "object.html", o=stored.facts, history=stored.history, **values)


@router.get("/plots/object/{name:path}")
def object_plot(
    broker: Broker, name: str, units: Units = "flux", span: Span = "event", narrow: bool = False
) -> Response:
    stored = broker.look_up(name)
    with _drawing:
        figure = object_figure(
            stored.curve,
            stored.history,
            magnitudes=units == "mag",
            whole=span == "all",
            narrow=narrow,
        )
        return Response(png(figure), media_type="image/png")


@router.get("/plots/spectrum/{name:path}")
def spectrum_plot(broker: Broker, name: str, day: Day, narrow: bool = False) -> Response:
    frame = broker.spectrum(name, day)
    with _drawing:
        return Response(png(spectrum_figure(frame, day, narrow=narrow)), media_type="image/png")
