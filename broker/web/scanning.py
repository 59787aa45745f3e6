"""The scanning page, and the requests by which its script gets cards and decides on them."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from broker.base.errors import FluxbrokerError
from broker.classifier.forecast import Forecast
from broker.objects.facts import name_of
from broker.objects.listing import SORT_WORDS, Sort
from broker.objects.remarks import Saying
from broker.objects.scanning import rankings
from broker.objects.selection import Selection
from broker.objects.typed import Text
from broker.observing.finder import field_of
from broker.photometry.bands import band_name
from broker.plots.captions import latest_caption, peak_in_words, unlinked_neighbours
from broker.plots.marks import Points
from broker.service.client import Client
from broker.service.scanning import MOST_COUNTED, Card, Decision, Scanner
from broker.web import sketch
from broker.web.access import Writer, visitor_of
from broker.web.api import Broker
from broker.web.charts import cutout_images
from broker.web.forms import Form
from broker.web.links import links_of
from broker.web.reasons import now_mjd, reasons
from broker.web.remarks import RemarkForm, RequestKey
from broker.web.render import fragment, render

router = APIRouter()

RECENT_DAYS = 30
USUAL_QUEUE = f"/scan?max_age_days={RECENT_DAYS}"
MAX_CARDS = 50  # that a browser may hold

Name = Annotated[str, Field(max_length=1_000)]


def _scanner(request: Request, user: Writer) -> Scanner:
    visitor = visitor_of(request)
    if not (visitor and visitor.session):
        raise HTTPException(403, "scanning needs a login in a browser, and not a token")
    return Scanner(user, visitor.session)


Who = Annotated[Scanner, Depends(_scanner)]


class QueueForm(Selection):
    filter: Text | None = None
    sort: Literal["best"] | Sort = "best"

    def selection(self, client: Client) -> Selection:
        filters = client.settings.filters
        if self.filter is None:
            return self
        if self.filter not in filters:
            known = ", ".join(filters) or "none"
            raise FluxbrokerError(f"the settings have no filter {self.filter!r}; they have {known}")
        if self.named or self.like:
            raise FluxbrokerError("a filter takes the place of the other conditions: drop them")
        return filters[self.filter]

    @property
    def own_sort(self) -> Sort | None:
        return None if self.sort == "best" else self.sort


class Hand(BaseModel):
    keep: list[Name] = Field(max_length=MAX_CARDS)
    more: int = Field(ge=0, le=10)


class Verdict(RemarkForm):
    """Without a mark, the card is skipped."""

    name: Name


class Regret(BaseModel):
    name: Name
    key: Text  # with which the decision was sent


@router.get("/scan")
def scan_page(request: Request, broker: Broker, _: Who) -> Response:
    if not request.scope["query_string"]:
        return RedirectResponse(USUAL_QUEUE, 303)
    form = Form(QueueForm, request, broker, refuses_unknown=True)
    if form.value:
        with form.noting_refusals():
            rankings(form.value.selection(broker))
    return render(
        request,
        "scan.html",
        form.status,
        form=form,
        filters=list(broker.settings.filters),
        sorts={"best": "best first"} | SORT_WORDS,
        usual_queue=USUAL_QUEUE,
        recent_days=RECENT_DAYS,
    )


@router.post("/api/scan/deal")
def deal(
    broker: Broker, who: Who, queue: Annotated[QueueForm, Query()], hand: Hand
) -> dict[str, Any]:
    selection = queue.selection(broker)
    dealt = broker.scanning.deal(who, rankings(selection, queue.own_sort), hand.keep, hand.more)
    return {
        "cards": [_card(broker, selection, card) for card in dealt.cards],
        "lost": dealt.lost,
        "waiting": min(dealt.n_waiting, MOST_COUNTED),
        "hasMore": dealt.n_waiting > MOST_COUNTED,
        "skipped": dealt.n_skipped,
        "others": dealt.others,
    }


def _card(broker: Client, selection: Selection, card: Card) -> str:
    """It comes whole, with its images inside, so that showing it needs no request."""
    facts, curve, cutouts = card.stored.facts, card.stored.curve, card.stored.cutouts
    points, forecast = Points.of(curve, None), Forecast.from_json(facts["forecast"])
    remarks = broker.marking.of(name_of(facts)) if facts["latest_note"] else []
    return fragment(
        "card.html",
        o=facts,
        name=name_of(facts),
        cutouts=cutouts,
        images=cutouts and cutout_images(cutouts),
        field=cutouts and field_of(cutouts),
        cutout_band=cutouts and cutouts.wavelength_aa > 0 and band_name(cutouts.wavelength_aa),
        sketch=sketch.sketch_of(curve, points, forecast, now_mjd(facts)),
        frame=sketch,
        latest=latest_caption(facts, curve, points),
        peak=forecast and peak_in_words(forecast),
        reasons=reasons(selection, card.place.ranking, card.place.row),
        notes=[remark for remark in remarks if remark.stands and remark.note],
        neighbours=unlinked_neighbours(card.stored),
        links=links_of(facts),
    )


@router.post("/api/scan/decide")
def decide(broker: Broker, who: Who, verdict: Verdict, key: RequestKey = None) -> dict[str, Any]:
    decision = Decision(None)
    if said := verdict.filled():
        decision = broker.scanning.decide(who, verdict.name, Saying.of(**said), key)
    if "mark" not in said:
        broker.scanning.skip(who, verdict.name)
    remark, conflict = decision.remark, decision.conflict
    return {
        "remarks": [remark.number] if remark else [],
        "conflict": conflict
        and {"words": str(conflict), "standing": conflict.standing, "yours": decision.contested},
    }


@router.post("/api/scan/undo")
def undo(broker: Broker, who: Who, regret: Regret) -> None:
    broker.scanning.undo(who, regret.name, regret.key)


@router.post("/api/scan/unskip")
def unskip(broker: Broker, who: Who) -> None:
    broker.scanning.unskip_all(who)


@router.post("/api/scan/leave")
def leave(broker: Broker, who: Who) -> None:
    broker.scanning.leave(who)
