"""Marks, types and notes: in the API, and from the pages' forms."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Header, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, Json

from broker.base.errors import FluxbrokerError, Outage
from broker.objects.conflicts import Conflict, Seen, overruled
from broker.objects.facts import name_of
from broker.objects.remarks import Remark, Saying, standing_of
from broker.objects.typed import Text
from broker.service.client import Client
from broker.store.lookup import Ambiguous, NotFound
from broker.web.access import Writer
from broker.web.api import Broker
from broker.web.logins import Typed, own_page
from broker.web.render import render

router = APIRouter()


RequestKey = Annotated[
    Text | None,
    Header(alias="Idempotency-Key", description="A repeat with the same key is stored only once."),
]


class RemarkRow(BaseModel):
    number: int = Field(description="By which to undo it.")
    survey: str
    object_id: str
    mark: str | None
    type: str | None
    redshift: float | None
    note: str | None
    author: str
    made_at: datetime
    undone_by: str | None
    undone_at: datetime | None


class WrittenRow(RemarkRow):
    standing: Seen = Field(description="What holds of the object now.")
    replaced: list[RemarkRow] = Field(description="The remarks that this one contradicts.")


class RemarkBody(Saying):
    seen: Seen | None = Field(None, description="If it would replace anything else, give 409.")


class RemarkForm(BaseModel):
    """As it was typed, so that a refusal can show it again."""

    mark: str = ""
    type: str = ""
    redshift: str = ""
    note: str = ""

    def filled(self) -> dict[str, str]:
        return {
            name: text for name in RemarkForm.model_fields if (text := vars(self)[name].strip())
        }


class PostedForm(RemarkForm):
    next: str = ""
    key: Text | None = None
    seen: Json[Seen] | None = None


def _written(client: Client, remark: Remark) -> dict[str, Any]:
    every = client.marking.of(name_of(remark._asdict()))
    replaced = overruled(remark, (one for one in every if one.number < remark.number))
    return remark._asdict() | {
        "standing": Seen.of(standing_of(every)._asdict()),
        "replaced": [one._asdict() for one in sorted(set(replaced.values()))],
    }


@router.get("/api/remarks/{name:path}", response_model=list[RemarkRow])
def get_remarks(broker: Broker, name: str) -> Any:
    """All that people have said of an object, oldest first, with what was undone."""
    return [remark._asdict() for remark in broker.marking.of(name)]


@router.post("/api/remarks/{name:path}", response_model=WrittenRow, status_code=201)
def add_remark(
    broker: Broker,
    author: Writer,
    name: str,
    body: RemarkBody,
    key: RequestKey = None,
    if_unmarked: Annotated[bool, Query(description="If it has a mark, refuse with 409.")] = False,
) -> Any:
    """Mark an object good or junk, give it a type and a redshift, or add a note."""
    saying = Saying.of(**body.model_dump(exclude={"seen"}))
    remark = broker.marking.say(
        name, saying, author, key=key, seen=body.seen, if_unmarked=if_unmarked
    )
    return _written(broker, remark)


@router.post("/api/undo/{number}", response_model=WrittenRow)
def undo_remark(broker: Broker, author: Writer, number: int) -> Any:
    """Take a remark back. What was said before it holds again."""
    return _written(broker, broker.marking.undo(number, author))


@router.get("/remarks/{name:path}", include_in_schema=False)
def remarks_page(request: Request, broker: Broker, name: str, next: str = "") -> Response:
    return _page(request, broker, name, PostedForm(next=next))


@router.post("/remarks/{name:path}", include_in_schema=False)
def post_remark(
    request: Request, broker: Broker, author: Writer, name: str, form: Annotated[PostedForm, Form()]
) -> Response:
    try:
        broker.marking.say(name, Saying.of(**form.filled()), author, key=form.key, seen=form.seen)
    except (Outage, NotFound, Ambiguous):
        raise
    except FluxbrokerError as error:
        return _page(request, broker, name, form, error)
    return RedirectResponse(own_page(form.next), 303)


@router.post("/undo/{number}", include_in_schema=False)
def post_undo(broker: Broker, author: Writer, number: int, next: Typed = "") -> Response:
    broker.marking.undo(number, author)
    return RedirectResponse(own_page(next), 303)


def _page(
    request: Request,
    broker: Client,
    name: str,
    form: PostedForm,
    error: FluxbrokerError | None = None,
) -> Response:
    return render(
        request,
        "remarks.html",
        409 if isinstance(error, Conflict) else 422 if error else 200,
        o=broker.look_up(name).facts,
        remarks=broker.marking.of(name),
        typed=form,
        error=f"{error}. Save yours again to replace that"
        if isinstance(error, Conflict)
        else error,
        back=own_page(form.next, ""),
    )
