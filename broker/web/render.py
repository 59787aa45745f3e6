"""Templates, and how values look in them."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from broker.classifier.classes import in_usual_order, probability_text
from broker.context.angles import position_text
from broker.objects.conditions import probability_in
from broker.objects.conflicts import Seen
from broker.objects.crowds import crowd_in_words
from broker.objects.distances import best_distance, told_distance
from broker.objects.estimates import absolute_magnitude_text, estimate_text, kind_text, shares_of
from broker.objects.facts import slug
from broker.objects.remarks import MAX_NOTE_CHARACTERS
from broker.objects.selection import fields_of
from broker.plots.captions import MINUTE, NOTHING, date_text
from broker.web.access import FORM_KEY_FIELD, visitor_of

Facts = Mapping[str, Any]

TRENDS = {"rising": "↗ rising", "fading": "↘ fading"}


def _number(value: float | None, style: str) -> str:
    return NOTHING if value is None else format(value, style)


def _probability(value: float | None) -> str:
    return NOTHING if value is None else probability_text(value)


def _age(facts: Facts) -> str:
    return ("≥ " if facts["age_is_lower_limit"] else "") + _number(facts["age_days"], ".1f")


def _position(facts: Facts) -> str:
    if facts["ra"] is None:
        return NOTHING
    return position_text(facts["ra"], facts["dec"])


def _minute(time: datetime) -> str:
    return format(time.astimezone(UTC), MINUTE)


def _sentence(words: object) -> str:
    text = str(words)
    return f"{text[:1].upper()}{text[1:]}."


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("broker.web"), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.filters.update(
    number=_number,
    date=date_text,
    probability=_probability,
    probability_of=probability_in,
    age=_age,
    position=_position,
    distance=best_distance,
    told_distance=told_distance,
    estimate=estimate_text,
    luminosity=absolute_magnitude_text,
    kind=kind_text,
    crowd=crowd_in_words,
    trend=lambda facts: TRENDS.get(facts["trend"], ""),
    shares=shares_of,
    minute=_minute,
    sentence=_sentence,
    slug=slug,
    seen=lambda facts: Seen.of(facts).model_dump_json(),
    quoted=partial(quote, safe=":"),
    in_usual_order=in_usual_order,
)
_templates.globals.update(MAX_NOTE_CHARACTERS=MAX_NOTE_CHARACTERS, new_key=secrets.token_urlsafe)


def fragment(template: str, **values: Any) -> str:
    """A part that a script puts into a page."""
    return _templates.get_template(template).render(values)


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    form = values.get("form")
    given = form.known if form else request.query_params.multi_items()

    def query(without: str | None = None, **changes: object) -> str:
        """This page's parameters with some changed, or with None left out."""
        changes |= dict.fromkeys(fields_of(without) if without else ())
        kept = [(name, value) for name, value in given if name not in changes]
        return urlencode([*kept, *((k, v) for k, v in changes.items() if v is not None)])

    shared = {"query": query, **_of_visitor(request)}
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


def here(request: Request) -> str:
    """The page's own address, without the host."""
    path = quote(request.scope.get("path", "/"), safe="/:")
    return f"{path}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")


def _of_visitor(request: Request) -> dict[str, Any]:
    visitor = visitor_of(request)
    key = (visitor and visitor.form_key) or ""
    field = Markup('<input type="hidden" name="{}" value="{}">').format(FORM_KEY_FIELD, key)
    return {"visitor": visitor, "csrf_token": key, "csrf_field": field, "here": here(request)}
