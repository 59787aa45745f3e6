"""JSON, table downloads, and the IVOA's Simple Cone Search."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any
from xml.sax.saxutils import quoteattr

import pandas as pd
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from broker.base.errors import FluxbrokerError, Outage
from broker.classifier.classes import default_tree, in_usual_order
from broker.classifier.forecast import DAYS, Forecast
from broker.context.angles import parse_angle
from broker.context.record import FACT_TYPES
from broker.objects.listing import MAX_PAGE_SIZE, Page, Sorted
from broker.objects.selection import MAX_RADIUS_ARCSEC, Selection
from broker.objects.separations import SEPARATION
from broker.service.client import Client
from broker.service.frames import objects_frame
from broker.tables import export
from broker.tables.plain import photometry_frame
from broker.web.downloads import Export, table_response

router = APIRouter()

_VOTABLE = "http://www.ivoa.net/xml/VOTable/v1.3"


def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


Broker = Annotated[Client, Depends(_client)]
Day = Annotated[float, Query(allow_inf_nan=False, description="Days since the first detection.")]


class ListQuery(Page):
    format: export.Format = "json"


class ExportQuery(Sorted):
    format: export.Format = "csv"


_context_fields: dict[str, Any] = {name: (kind | None, ...) for name, kind in FACT_TYPES.items()}
ContextRow: Any = create_model("ContextRow", **_context_fields)


@dataclass(frozen=True)
class ForecastRow(Forecast):
    """Each magnitude is for so many `days` after `mjd`."""

    days: tuple[float, ...] = DAYS


class AnswerRow(BaseModel, extra="allow"):
    forecast: ForecastRow | None


class ObjectRow(ContextRow):
    object_id: str
    survey: str
    status: str
    top_class: str | None
    top_probability: float | None
    probabilities: dict[str, float] | None
    other_kind: str | None
    reason: str | None
    magnitude: float | None
    band: str | None
    trend: str | None
    first_mjd: float | None
    last_mjd: float | None
    n_detections: int
    n_nights: int = Field(description="On which it was detected.")
    model: str
    model_version: str
    start_mjd: float | None
    age_days: float | None
    age_is_lower_limit: bool
    non_detection_mjd: float | None
    non_detection_days: float | None
    exploded_after_mjd: float | None = Field(description="A supernova did, and before start_mjd.")
    max_days_since_explosion: float | None
    infancy_mjd: float | None = Field(description="Ranks infants, the latest first.")
    crowd: int | None = Field(description="New candidates close together in its first visit.")
    rise_rate: float | None
    colour: float | None
    galactic_latitude: float | None
    forecast: ForecastRow | None
    mark: str | None = Field(description="good or junk, by your team.")
    team_type: str | None
    team_redshift: float | None
    latest_note: str | None
    other_ids: list[str] = Field(description="Of the same object, each as survey:id.")
    supernova_probability: float | None
    kinds: dict[str, float] = Field(description="Each is a part of one class's probability.")
    forecast_as: str | None = Field(description="What a likely transient is forecast as.")
    z_estimate: float | None = Field(description="The model's, for a likely supernova.")
    z_estimate_err: float | None
    absolute_magnitude: float | None = Field(description="Of a likely transient's peak so far.")
    absolute_magnitude_err: float | None
    absolute_magnitude_basis: str | None = Field(description="measured, estimate or photo-z.")
    unusual: float | None = Field(description="From 0 to 1, and higher for stranger objects.")
    embedding: list[float] | None
    embedding_version: str | None
    release: str = Field(description="That made the answer. It is `unknown` before 0.3.0.")
    prior: str = Field(description="The share of each class that the probabilities assume.")
    catalogs: str = Field(description="Those that it was matched with, each as name@version.")


class MapMatch(BaseModel):
    skymap: str
    is_mock: bool
    map_score: float = Field(description="From 0 to 1: place, kind and distance together.")
    map_level: float = Field(description="Of the smallest credible region that holds it.")
    kilonova_chance: float
    distance_sigma: float | None = Field(description="Positive if it is behind the event.")
    days_after_event: float


class ListedRow(ObjectRow):
    dissimilarity: float | None = Field(None, description="Only in a list of look-alikes.")
    separation_arcsec: float | None = Field(None, description="From the position, if one is given.")
    match: MapMatch | None = Field(None, description="With the `skymap`, if one was given.")


class ObjectList(BaseModel):
    objects: list[ListedRow]
    next: str | None
    previous: str | None
    now_mjd: dict[str, float] = Field(description="By survey, the time to which ages count.")
    survey_mjd: float = Field(description="The latest of those.")


class Neighbour(BaseModel):
    survey: str
    object_id: str
    arcsec: float


class ObjectDetail(ObjectRow):
    neighbours: list[Neighbour]
    photometry: list[dict[str, Any]]
    history: list[AnswerRow]


@router.get("/api/objects", response_model=ObjectList)
def list_objects(broker: Broker, query: Annotated[ListQuery, Query()]) -> Any:
    """A page of objects. Pass `next`, which files carry in the header X-Next, as `after`."""
    listing = broker.page(query, query.sort, query.limit, query.after, query.before)
    if query.format == "json":
        return {
            "objects": listing.rows,
            "next": listing.next,
            "previous": listing.previous,
            "survey_mjd": max(listing.now_mjd.values(), default=0.0),
            "now_mjd": listing.now_mjd,
        }
    frame = objects_frame(listing.rows, with_match=bool(query.skymap))
    response = table_response(frame, query.format, "objects")
    if listing.next:
        response.headers["X-Next"] = listing.next
    return response


@router.get("/api/export")
def export_objects(broker: Broker, query: Annotated[ExportQuery, Query()]) -> Response:
    """A whole list, however long, as it was at one moment."""
    return Export(broker.frames(query, query.sort), query.format, "objects")


@router.get("/api/objects/{name:path}", response_model=ObjectDetail)
def get_object(broker: Broker, name: str) -> Any:
    """One object, by id or as survey:id, with its photometry in nJy and its answers."""
    stored = broker.look_up(name)
    points = photometry_frame("", stored.curve).drop(columns="object_id").to_dict("records")
    return stored.facts | {
        "neighbours": stored.neighbours,
        "photometry": points,
        "history": stored.history,
    }


@router.get("/api/photometry/{name:path}")
def get_photometry(broker: Broker, name: str, format: export.Format = "json") -> Response:
    """An object's points in nJy, as `fluxbroker classify` reads them."""
    points = broker.photometry(name).assign(flux_unit="nJy")
    return table_response(points, format, f"{name.rpartition(':')[2]}-photometry-nJy")


@router.get("/api/spectrum/{name:path}")
def get_spectrum(broker: Broker, name: str, day: Day, format: export.Format = "json") -> Response:
    """The GP's flux by wavelength on one day."""
    return table_response(broker.spectrum(name, day), format, f"{name.rpartition(':')[2]}-spectrum")


@router.get("/api/overview")
def get_overview(broker: Broker) -> dict[str, Any]:
    """Counts of alerts and objects, lag, and alerts per minute over the last hour."""
    return asdict(broker.overview())


@router.get("/api/cone", response_class=Response)
def cone_search(broker: Broker, request: Request) -> Response:
    """Simple Cone Search 1.03, whose errata allow any VOTable 1.x: RA, DEC and SR in degrees."""
    given = {name.upper(): value for name, value in request.query_params.items()}
    try:
        ra = _angle(given, "RA", 0, 360)
        dec, radius = (
            _angle(given, "DEC", -90, 90),
            _angle(given, "SR", 0, MAX_RADIUS_ARCSEC / 3600),
        )
        cone = Selection(ra=ra, dec=dec, radius_arcsec=3600 * radius)
        listing = broker.page(cone, "newest", MAX_PAGE_SIZE)
        if listing.next:
            raise FluxbrokerError(f"SR: the cone holds over {MAX_PAGE_SIZE:,} objects")
    except Outage:
        raise
    except FluxbrokerError as error:
        info = f'<INFO ID="Error" name="Error" value={quoteattr(str(error))}/>'
        body = f'<VOTABLE version="1.3" xmlns="{_VOTABLE}">{info}<RESOURCE/></VOTABLE>'
        return Response(body, 400, media_type="text/xml")
    table = _with_usual_columns(objects_frame(listing.rows), broker.top_classes())
    return Response(export.to_votable(table, cone_search=True), media_type="text/xml")


def _with_usual_columns(found: pd.DataFrame, top_classes: list[str]) -> pd.DataFrame:
    """Clients learn a service's columns from an empty result, so no result may have others."""
    facts = [name for name in found if not name.startswith("p_") and name != SEPARATION]
    facts.append(SEPARATION)
    odds = [f"p_{name}" for name in in_usual_order({*default_tree().class_names, *top_classes})]
    kinds = {"n_detections": int, "n_nights": int, "simulated": bool}
    kinds |= dict.fromkeys([SEPARATION, *odds], float)
    return found.reindex(columns=facts + odds).astype(kinds)


def _angle(given: dict[str, str], name: str, low: float, high: float) -> float:
    try:
        if low <= (value := parse_angle(given[name], "ra" if name == "RA" else "dec")) <= high:
            return value
    except (KeyError, FluxbrokerError):
        pass
    raise FluxbrokerError(f"{name}: give a number of degrees from {low:g} to {high:g}")


@router.get("/healthz")
async def health() -> str:  # so it waits for none of the threads that other requests share
    """The server runs."""
    return "ok"


@router.get("/readyz")
def readiness(broker: Broker) -> str:
    """The database answers."""
    broker.check()
    return "ok"
