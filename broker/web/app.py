"""The application: its routes, its guards and its errors."""

import gzip
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from broker.base.errors import FluxbrokerError, Outage, explain
from broker.base.release import VERSION
from broker.objects.conflicts import Conflict
from broker.objects.facts import name_of
from broker.service.client import Client
from broker.service.skymaps import OtherEvent
from broker.store.lookup import Ambiguous, Found, NotFound
from broker.studies.explanation import Explainer
from broker.web import (
    access,
    api,
    logins,
    object_page,
    pages,
    remarks,
    scanning,
    skymaps,
    skyportal,
    tonight,
)
from broker.web.access import PROBES
from broker.web.connections import ImpatientProtocol
from broker.web.hosts import Hosts
from broker.web.render import render

MAX_QUERY_CHARS = 4_000
WRONG_HOST = (
    "the server does not answer to the name in the Host header: "
    "set public_url, or add the name with serve --allow-host"
)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "  # Plotly writes both
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser hides a form's origin from us
}


def _refusal(request: Request, status: int, message: str) -> Response:
    if _is_for_a_program(request):
        return JSONResponse({"detail": message}, status)
    return render(request, "error.html", status, message=message, is_passing=status in (429, 503))


def _is_for_a_program(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api", "/openapi.json", *PROBES)))


def _which_one(request: Request, choices: Sequence[Found]) -> Response:
    client: Client = request.app.state.client
    rows = [client.look_up(name_of(choice._asdict())).facts for choice in choices]
    return render(request, "choices.html", 400, rows=rows)


def _on_error(request: Request, error: Exception) -> Response:
    """Nothing is masked here: errors echo the request, so a mask would confirm a guessed secret."""
    if isinstance(error, RequestValidationError):
        return _refusal(request, 422, explain(error, skip_levels=1))  # past "query"
    if isinstance(error, access.LoginNeeded):
        if _is_for_a_program(request):
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        return logins.to_login(request)
    if isinstance(error, HTTPException):
        return _refusal(request, error.status_code, error.detail)
    if isinstance(error, Outage):  # its text names hosts, which visitors need not know
        return _refusal(request, 503, "the database is unavailable just now")
    if isinstance(error, Conflict):
        return JSONResponse({"detail": str(error), "standing": error.standing.model_dump()}, 409)
    if isinstance(error, Ambiguous) and not _is_for_a_program(request):
        return _which_one(request, error.choices)
    status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, OtherEvent) else 400
    return _refusal(request, status, str(error))


@cache
def _plotly_script() -> bytes:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return gzip.compress(Path(str(script)).read_bytes(), 6)


def _plotly(_: Request) -> Response:
    headers = {"Content-Encoding": "gzip", "Cache-Control": "max-age=604800"}
    return Response(_plotly_script(), 200, headers, "text/javascript")


def create_app(client: Client, host_names: Sequence[str] = ()) -> FastAPI:
    """It answers to these names, and to that of the setting `public_url`."""
    hosts = Hosts([client.settings.public_url, *host_names])
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="fluxbroker", version=VERSION, docs_url=None, redoc_url=None)
    app.state.client = client
    app.state.explainer = Explainer(client.settings.model, client.settings.prior)
    app.include_router(api.router)
    app.include_router(tonight.router)
    app.include_router(skymaps.router)
    app.include_router(skyportal.router)
    app.include_router(remarks.router)
    app.include_router(scanning.router, include_in_schema=False)
    app.include_router(logins.router, include_in_schema=False)
    app.include_router(pages.router, include_in_schema=False)
    app.include_router(object_page.router, include_in_schema=False)
    app.add_route("/static/plotly.js", _plotly, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (RequestValidationError, HTTPException, FluxbrokerError):
        app.add_exception_handler(kind, _on_error)

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if not (hosts.allow(request.headers.get("host", "")) or request.scope["path"] in PROBES):
            response = _refusal(request, 400, WRONG_HOST)
        elif len(request.scope["query_string"]) > MAX_QUERY_CHARS:
            response = _refusal(request, 414, f"the query is over {MAX_QUERY_CHARS:,} characters")
        else:  # a form sends its empty fields too
            filled = [(k, v.strip()) for k, v in request.query_params.multi_items() if v.strip()]
            request.scope["query_string"] = urlencode(filled).encode()
            try:
                await access.admit(request, client.settings)
            except (HTTPException, FluxbrokerError) as error:
                response = _on_error(request, error)
            else:
                response = await proceed(request)
        response.headers.update(_HEADERS)
        if access.visitor_of(request):  # no proxy may keep it, nor the browser after a logout
            response.headers["Cache-Control"] = "no-store"
        return response

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise FluxbrokerError(f"cannot listen on {host}:{port}: {error.strerror}") from None


def server_for(client: Client, host_names: Sequence[str] = ()) -> uvicorn.Server:
    app = create_app(client, host_names)
    config = uvicorn.Config(app, http=ImpatientProtocol, log_config=None, limit_concurrency=200)
    return uvicorn.Server(config)


@contextmanager
def serving_on_loopback(client: Client) -> Iterator[str]:
    """From a thread, on a free port. Gives its host:port."""
    host = "127.0.0.1"
    with listen(host, 0) as listener:
        address, server = f"{host}:{listener.getsockname()[1]}", server_for(client)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
