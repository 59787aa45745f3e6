"""The stored sky maps: their page, and how a user who is logged in adds or removes one."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from broker.base.errors import FluxbrokerError, Outage
from broker.objects.events import Event
from broker.objects.map_choice import USUAL_LEVEL, event_mjd_of
from broker.service.client import Client
from broker.service.skymaps import name_for
from broker.tables.skymaps import MAX_FILE_BYTES, map_in
from broker.web.access import MAX_MAP_UPLOAD_BYTES, Writer
from broker.web.api import Broker
from broker.web.render import render
from broker.web.slots import Slots

router = APIRouter()

_uploads = Slots(2, "uploads of maps")  # a flat map can take seconds, and much memory


class Upload(BaseModel):
    file: UploadFile
    name: str | None = None
    event_time: str | None = None
    replace: bool = False


def _store(client: Client, upload: Upload) -> Event:
    event_mjd = event_mjd_of(upload.event_time)
    name = (upload.name or "").strip() or name_for(upload.file.filename or "")
    with _uploads:
        read = map_in(upload.file.file.read(), "the upload", MAX_FILE_BYTES)
        return client.skymaps.add(name, read, event_mjd, replace=upload.replace)


@router.get("/api/skymaps")
def list_maps(broker: Broker) -> list[dict[str, Any]]:
    """The 100 latest events. Give one's `name` as `skymap` to any list."""
    return broker.skymaps.listed()


@router.post("/api/skymaps", status_code=201)
def add_map(
    broker: Broker, _: Writer, upload: Annotated[Upload, Form(media_type="multipart/form-data")]
) -> dict[str, Any]:
    """Store a HEALPix map in FITS. Its name is by default the file's.

    If that is another event's name, the status is 409, unless `replace` is true.
    """
    event = _store(broker, upload)
    return {"name": event.name, **event.facts(USUAL_LEVEL)}


@router.delete("/api/skymaps/{name}", status_code=204)
def remove_map(broker: Broker, _: Writer, name: str) -> None:
    """End the search of a map."""
    broker.skymaps.remove(name)


@router.get("/skymaps", include_in_schema=False)
def maps_page(request: Request, broker: Broker) -> Response:
    return _page(request, broker)


def _page(
    request: Request, client: Client, refused: Upload | None = None, error: str = ""
) -> Response:
    return render(
        request,
        "skymaps.html",
        422 if error else 200,
        maps=client.skymaps.listed(),
        refused=refused,
        error=error,
        most_mib=MAX_MAP_UPLOAD_BYTES // 2**20,
    )


@router.post("/skymaps", include_in_schema=False)
def add_from_page(
    request: Request, broker: Broker, _: Writer, upload: Annotated[Upload, Form()]
) -> Response:
    try:
        event = _store(broker, upload)
    except Outage:
        raise
    except FluxbrokerError as error:
        return _page(request, broker, upload, str(error))
    return RedirectResponse(f"/objects?skymap={event.name}", 303)


@router.post("/skymaps/{name}/remove", include_in_schema=False)
def remove_from_page(
    broker: Broker, _: Writer, name: str, seen: Annotated[float | None, Form()] = None
) -> Response:
    broker.skymaps.remove(name, seen)
    return RedirectResponse("/skymaps", 303)
