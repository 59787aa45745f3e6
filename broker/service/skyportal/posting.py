"""The requests that post one candidate. Each can be repeated, so a failure starts over.

The object becomes a candidate and never a saved source, which SkyPortal could report to TNS.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from broker.base.exchanges import Exchange, Refused
from broker.photometry.curve import LightCurve
from broker.service.skyportal import content
from broker.service.skyportal.content import Facts
from broker.service.skyportal.portal import SkyPortal

Body = Mapping[str, Any]

TIMEOUT_SECONDS = 60.0  # for all of one object's requests
REQUESTS_PER_SECOND = 5  # what SkyPortal allows each token, by default
# Before each repeat of a request that was one too many: another program may use the token too.
BACKOFF_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)


class _Talk:
    """A reply could echo the token, so a failure is told only by its step and its status."""

    def __init__(self, portal: SkyPortal) -> None:
        self.portal, self.step = portal, ""
        self._sent_at = time.monotonic()  # as the previous object's last request may just have been
        signature = {"Authorization": f"token {portal.token.get_secret_value()}"}
        self.exchange = Exchange(TIMEOUT_SECONDS, signature)

    def _send(self, method: str, path: str, body: Body | None = None) -> bytes:
        """Keep to SkyPortal's rate, and repeat a request that it refuses as one too many."""
        url = f"{self.portal.url.get_secret_value()}/api/{path}"
        for pause in (1 / REQUESTS_PER_SECOND, *BACKOFF_SECONDS):
            time.sleep(max(self._sent_at + pause - time.monotonic(), 0.0))
            self._sent_at = time.monotonic()
            try:
                return self.exchange.request(method, url, body)
            except Refused as refusal:
                if refusal.args[0] != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
        raise Refused(HTTPStatus.TOO_MANY_REQUESTS.value)

    def ask(self, method: str, path: str, body: Body | None = None) -> Any:
        return json.loads(self._send(method, path, body))["data"]

    def has(self, path: str) -> bool:
        try:
            self._send("HEAD", path)
        except Refused as refusal:
            if refusal.args[0] == HTTPStatus.NOT_FOUND:
                return False
            raise
        return True


def _talking(portal: SkyPortal, work: Callable[[_Talk], str | None]) -> str | None:
    talk = _Talk(portal)
    try:
        cause = work(talk)
    except Exception as error:  # noqa: BLE001  # the cause is all that may be told
        cause = talk.exchange.cause_of(error)
    return cause and f"{talk.step}: {cause}"


def post(portal: SkyPortal, facts: Facts, curve: LightCurve, link: str) -> str | None:
    """Gives the cause if it fails."""
    photometry = list(content.photometry(portal, curve))
    if not photometry and len(curve.unflagged()):
        return "none of its bands has an instrument in the settings"

    def work(talk: _Talk) -> None:
        groups = {"group_ids": [_group_id(talk)]}
        name = _post_candidate(talk, facts)
        talk.step = "photometry"
        for part in photometry:  # unlike a POST, this passes over the points that are there
            talk.ask("PUT", "photometry", part | groups | {"obj_id": name})
        _annotate(talk, name, content.annotation(facts, link), groups)
        if portal.taxonomy_id:
            _classify(talk, name, facts, groups)

    return _talking(portal, work)


def _group_id(talk: _Talk) -> int:
    talk.step = "filter"
    return int(talk.ask("GET", f"filters/{talk.portal.filter_id}")["group_id"])


def _post_candidate(talk: _Talk, facts: Facts) -> str:
    """Unless it has passed the filter under any of its ids. Gives the id that it has there."""
    talk.step, filter_id = "candidate", talk.portal.filter_id
    names = content.ids_of(facts)
    known = [name for name in names if talk.has(f"candidates/{name}")]
    for name in known:
        if filter_id in talk.ask("GET", f"candidates/{name}?includeAlerts=true")["filter_ids"]:
            return name
    name = (known or names)[0]
    passing = {"filter_ids": [filter_id], "passed_at": datetime.now(UTC).isoformat()}
    talk.ask("POST", "candidates", {"id": name, "ra": facts["ra"], "dec": facts["dec"], **passing})
    return name


def _ours(talk: _Talk, entries: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    return next((entry for entry in entries if entry["origin"] == talk.portal.origin), None)


def _annotate(talk: _Talk, name: str, data: Mapping[str, Any], groups: Mapping[str, Any]) -> None:
    talk.step, path = "annotation", f"sources/{name}/annotations"
    if earlier := _ours(talk, talk.ask("GET", path)):
        talk.ask("PUT", f"{path}/{int(earlier['id'])}", {"data": data})
    else:
        talk.ask("POST", path, {"origin": talk.portal.origin, "data": data, **groups})


def _classify(talk: _Talk, name: str, facts: Facts, groups: Mapping[str, Any]) -> None:
    talk.step, portal = "classification", talk.portal
    earlier = _ours(talk, talk.ask("GET", f"sources/{name}/classifications"))
    body = content.classification(portal, facts, earlier["classification"] if earlier else None)
    if body is None:
        return
    body["taxonomy_id"] = portal.taxonomy_id
    if earlier:
        talk.ask("PUT", f"classification/{int(earlier['id'])}", body)
    else:
        # Without these two, the token's owner would seem to have looked at it and agreed.
        unseen = {"vote": False, "label": False}
        whose = {"obj_id": name, "origin": portal.origin, **groups}
        talk.ask("POST", "classification", body | whose | unseen)


def check(portal: SkyPortal) -> str | None:
    """Whether SkyPortal takes the token, and has what the settings name. Nothing is posted."""

    def work(talk: _Talk) -> str | None:
        _group_id(talk)
        for survey, instrument_id in portal.instruments.items():
            talk.step = f"instrument {instrument_id}"
            if f"{survey}g" not in talk.ask("GET", f"instrument/{instrument_id}")["filters"]:
                return f"it has no band {survey}g"
        if portal.taxonomy_id:
            talk.step = "taxonomy"
            tree = talk.ask("GET", f"taxonomy/{portal.taxonomy_id}")["hierarchy"]
            if missing := set(portal.class_names.values()).difference(_classes_in(tree)):
                return f"it has no class {min(missing)}, so give `class_names`"
        return None

    return _talking(portal, work)


def _classes_in(tree: Mapping[str, Any]) -> Iterator[str]:
    yield tree.get("class", "")
    for branch in tree.get("subclasses", ()):
        yield from _classes_in(branch)
