"""Logging in and out, and a user's own page."""

import re
import secrets
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from broker.base.errors import FluxbrokerError, Outage
from broker.service.accounts import (
    BROWSER_MEMORY,
    MIN_PASSWORD_CHARS,
    SESSION,
    Browser,
    TooManyGuesses,
    WrongLogin,
    check_password,
)
from broker.web.access import COOKIE, LOGIN_PATH, Writer, accounts_of, is_reading
from broker.web.render import here, render
from broker.web.slots import Slots

router = APIRouter()

BROWSER_COOKIE = "fluxbroker_browser"  # it outlasts a logout, and lets nobody in
MAX_LOGINS = 4  # at once: each hash takes 64 MB

Typed = Annotated[str, Form()]

_logins = Slots(MAX_LOGINS, "logins")


def own_page(address: str, otherwise: str = "/") -> str:
    """A visitor is only ever sent on to a page of ours, whatever a link or a form asks for."""
    return address if re.fullmatch(r"/(?![/\\]|log(in|out))[!-~]*", address) else otherwise


def to_login(request: Request) -> Response:
    """And from there back to the page, or to the one that held the form."""
    if is_reading(request):
        page = here(request)
    else:
        page = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", ""))
    return RedirectResponse(f"{LOGIN_PATH}?{urlencode({'next': own_page(page)})}", 303)


@router.get(LOGIN_PATH)
def login_page(request: Request, next: str = "/") -> Response:
    return _login_form(request, next)


@router.post(LOGIN_PATH)
def log_in(request: Request, name: Typed = "", password: Typed = "", next: Typed = "/") -> Response:
    browser = _browser(request)
    try:
        with _logins:
            cookie = accounts_of(request).log_in(name, password, _address(request), browser)
    except (WrongLogin, TooManyGuesses) as error:
        return _login_form(request, next, error)
    return _with_cookies(request, own_page(next), cookie, browser)


def _login_form(request: Request, then: str, error: FluxbrokerError | None = None) -> Response:
    has_users = accounts_of(request).has_users()
    return render(
        request, "login.html", _status(error), then=own_page(then), error=error, has_users=has_users
    )


@router.post("/logout")
def log_out(request: Request) -> Response:
    accounts_of(request).log_out(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/account")
def account_page(request: Request, _: Writer, changed: bool = False) -> Response:
    return _account_form(request, changed=changed)


@router.post("/account")
def change_password(
    request: Request, name: Writer, password: Typed = "", new: Typed = "", again: Typed = ""
) -> Response:
    accounts, browser = accounts_of(request), _browser(request)
    try:
        check_password(new)
        if new != again:
            raise FluxbrokerError("the two new passwords differ")
        with _logins:
            cookie = accounts.change_password(name, password, new, _address(request), browser)
    except Outage:
        raise
    except FluxbrokerError as error:
        return _account_form(request, error)
    return _with_cookies(request, "/account?changed=yes", cookie, browser)


def _account_form(
    request: Request, error: FluxbrokerError | None = None, *, changed: bool = False
) -> Response:
    shown = {"error": error, "changed": changed, "least": MIN_PASSWORD_CHARS}
    return render(request, "account.html", _status(error), **shown)


def _status(error: FluxbrokerError | None) -> int:
    return 200 if error is None else 429 if isinstance(error, TooManyGuesses) else 400


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _browser(request: Request) -> Browser:
    secret = request.cookies.get(BROWSER_COOKIE) or secrets.token_urlsafe()
    return Browser(secret, request.cookies.get(COOKIE, ""))


def _with_cookies(request: Request, page: str, session_cookie: str, browser: Browser) -> Response:
    # Behind a proxy the server itself is spoken to in http, but the browser names its own scheme.
    seen_as = request.headers.get("origin") or str(request.url)
    response = RedirectResponse(page, 303)
    cookies = (COOKIE, session_cookie, SESSION), (BROWSER_COOKIE, browser.secret, BROWSER_MEMORY)
    for name, value, lasts in cookies:
        response.set_cookie(
            name,
            value,
            max_age=int(lasts.total_seconds()),
            secure=seen_as.startswith("https:"),
            httponly=True,
            samesite="lax",  # a link in a notice opens the page logged in
        )
    return response
