"""Who may read and write, on a real server."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin, urlsplit

import pytest
import sqlalchemy as sa
from argon2 import PasswordHasher
from fastapi.routing import iter_route_contexts
from hypothesis import example, given
from hypothesis import strategies as st

from broker.base.errors import FluxbrokerError
from broker.service import accounts
from broker.service.accounts import MAX_FAILURES, TooManyGuesses, WrongLogin
from broker.service.client import Client
from broker.store import user_tables as tables
from broker.web.access import COOKIE, MAX_BODY_BYTES
from broker.web.app import create_app
from broker.web.logins import own_page
from tests.support import fluxbroker
from tests.web.visiting import PASSWORD, form_key, log_in, try_login, visiting, visitor_of

OTHER_PASSWORD = "another long password"


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(accounts, "_hasher", PasswordHasher(1, 8, 1))
    accounts._decoy_hash.cache_clear()
    yield
    accounts._decoy_hash.cache_clear()


@pytest.fixture
def http(client):
    client.accounts.add("vera", PASSWORD)
    with visiting(client) as visitor:
        yield visitor


def is_logged_in(http):
    return http.get("/account").status_code == 200


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def paths_of(client, *methods):
    """Of every route that takes one of these, the ones outside the API's description too."""
    return [
        (method, re.sub(r"\{.*?\}", "1", route.path))
        for route in iter_route_contexts(create_app(client).routes)
        for method in set(methods) & set(route.methods or ())
    ]


def test_without_a_login_no_route_writes(client):
    writing = paths_of(client, "POST", "PUT", "PATCH", "DELETE")
    assert ("POST", "/account") in writing
    with visiting(client) as http:
        assert "This site has no users" in http.get("/login").text
        assert try_login(http).status_code == 400
        assert http.get("/api/objects").status_code == 200
        for method, path in set(writing) - {("POST", "/login")}:
            reply = http.request(method, path)
            assert reply.status_code == 401 or reply.headers["location"].startswith("/login"), path


def test_one_setting_closes_all_but_the_login_the_probes_and_the_static_files(pipeline):
    with Client(pipeline.settings.model_copy(update={"login_to_read": True})) as client:
        client.accounts.add("vera", PASSWORD)
        token = client.accounts.add_token("vera", "tom", can_write=False)
        paths = {path for _, path in paths_of(client, "GET")} | {"/static/style.css", "/nothing"}
        assert {"/openapi.json", "/api/export", "/api/cone", "/sheets"} < paths
        with visiting(client) as http:
            replies = {path: http.get(path) for path in paths}
            is_open = {
                path
                for path, reply in replies.items()
                if reply.status_code != 401 and "/login?" not in reply.headers.get("location", "")
            }
            static = {"/static/style.css", "/static/plotly.js"}
            assert is_open == {"/login", "/healthz", "/readyz", *static}
            assert replies["/api/export"].headers["www-authenticate"] == "Bearer"
            assert http.get("/api/export", headers=bearing(token)).status_code == 200

            form = http.get("/objects?classes=Ia&sort=brightest", follow_redirects=True).text
            then = re.search(r'name="next" value="(.*?)"', form)[1].replace("&amp;", "&")
            sent = {"name": "Vera ", "password": PASSWORD, "next": then}
            page = http.post("/login", data=sent, follow_redirects=True)
            assert page.url.raw_path == b"/objects?classes=Ia&sort=brightest"
            assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")


def age(pipeline, column, by):
    with pipeline.database.writing() as connection:
        connection.execute(column.table.update().values({column: column - by}))


def test_a_session_holds_on_every_server_of_the_site_until_it_is_ended(http, client, pipeline):
    with Client(pipeline.settings) as second, visiting(second) as replica:
        endings = (
            lambda: http.post("/logout"),
            lambda: client.accounts.set_password("vera", PASSWORD),
            lambda: age(pipeline, tables.sessions.c.ends_at, accounts.SESSION),
            lambda: (client.accounts.remove("vera"), client.accounts.add("vera", PASSWORD)),
        )
        for end in endings:
            replica.cookies = {COOKIE: log_in(http).cookies[COOKIE]}
            assert is_logged_in(replica)
            end()
            assert not is_logged_in(replica)


def test_a_cookie_is_signed_and_kept_from_scripts_and_from_plain_http(http):
    plain = try_login(http).headers["set-cookie"].lower()
    assert "httponly" in plain and "samesite=lax" in plain and "secure" not in plain
    session, _, signature = http.cookies[COOKIE].partition(".")
    for forged in (session, f"{session}.{signature[::-1]}", f"x{session}.{signature}", '"\\351"'):
        reply = http.get("/account", headers={"Cookie": f"{COOKIE}={forged}"})
        assert reply.status_code == 303
    behind_a_proxy = {"Origin": "https://broker.example.org", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in try_login(http, **behind_a_proxy).headers["set-cookie"]


def test_a_write_with_a_cookie_must_come_from_our_own_page(http):
    try_login(http)
    own = {"csrf_token": form_key(http)}
    with visitor_of(http.base_url) as other:
        try_login(other)
        of_another_session = {"csrf_token": form_key(other)}
    elsewhere = (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
    )
    for headers in elsewhere:
        assert http.post("/logout", data=own, headers=headers).status_code == 403
        assert try_login(http, **headers).status_code == 403
    for data in ({}, {"csrf_token": "é"}, of_another_session):
        assert http.post("/logout", data=data).status_code == 403
    assert is_logged_in(http)
    http.post("/logout", data=own, headers={"Origin": str(http.base_url)})
    assert not is_logged_in(http)


def test_a_long_or_endless_body_is_refused_unread(http):
    assert try_login(http, password="x" * MAX_BODY_BYTES).status_code == 413
    assert http.post("/login", content=iter([b"name=vera"])).status_code == 411


def test_guessing_stops_alike_for_every_name(http, pipeline):
    for name in ("vera", "nobody", "\0", ""):
        for n in range(MAX_FAILURES.of_both):
            reply = try_login(http, name, f"guess {n}")
            assert reply.status_code == 400 and "name or the password is wrong" in reply.text
        assert try_login(http, name).status_code == 429
        age(pipeline, tables.failed_logins.c.at, accounts.GUESSING_WINDOW)
        assert try_login(http, name).status_code == (303 if name == "vera" else 400)


def outcome(client, name, password, address):
    try:
        return bool(client.accounts.log_in(name, password, address))
    except FluxbrokerError as error:
        return type(error)


def test_guesses_are_counted_at_once_by_address_and_by_name(client):
    client.accounts.add("vera", PASSWORD)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: outcome(client, "vera", "guess", "a"), range(16)))
    assert found.count(WrongLogin) == MAX_FAILURES.of_both
    assert outcome(client, "vera", PASSWORD, "her own") is True

    for n in range(MAX_FAILURES.of_address):
        assert outcome(client, f"user{n}", "guess", "b") is WrongLogin
    assert outcome(client, "vera", PASSWORD, "b") is TooManyGuesses

    for n in range(MAX_FAILURES.of_name - MAX_FAILURES.of_both):
        assert outcome(client, "vera", "guess", f"c{n}") is WrongLogin
    assert outcome(client, "vera", PASSWORD, "d") is TooManyGuesses
    client.accounts.set_password("vera", OTHER_PASSWORD)
    assert outcome(client, "vera", OTHER_PASSWORD, "d") is True


def test_others_guesses_lock_out_no_browser_in_which_the_user_has_logged_in(http, client):
    client.accounts.add("fritz", PASSWORD)
    log_in(http).post("/logout")
    with visitor_of(http.base_url) as stranger:
        for n in range(MAX_FAILURES.of_address):
            assert try_login(stranger, f"user{n}", "guess").status_code == 400
        for n in range(MAX_FAILURES.of_name):
            assert outcome(client, "vera", "guess", f"elsewhere {n}") is WrongLogin
        assert try_login(stranger).status_code == 429
    assert try_login(http, "fritz").status_code == 429  # he has never used this browser

    change = {"password": PASSWORD, "new": OTHER_PASSWORD, "again": OTHER_PASSWORD}
    assert log_in(http).post("/account", data=change).status_code == 303
    for _ in range(MAX_FAILURES.of_both):
        assert try_login(http, password="guess").status_code == 400
    assert try_login(http, password=OTHER_PASSWORD).status_code == 429


def test_a_second_login_ends_the_browsers_first_session_and_no_other(http):
    with visitor_of(http.base_url) as phone, visitor_of(http.base_url) as copy:
        log_in(phone)
        copy.cookies = {COOKIE: log_in(http).cookies[COOKIE]}
        assert is_logged_in(copy)
        log_in(http).post("/logout")
        assert not is_logged_in(copy) and not is_logged_in(http) and is_logged_in(phone)


def test_a_login_that_a_change_of_password_overtakes_fails(client, monkeypatch):
    class Overtaken(PasswordHasher):
        def verify(self, *given):
            client.accounts.set_password("vera", OTHER_PASSWORD)
            return super().verify(*given)

    client.accounts.add("vera", PASSWORD)
    monkeypatch.setattr(accounts, "_hasher", Overtaken(1, 8, 1))
    assert outcome(client, "vera", PASSWORD, "a") is WrongLogin


def test_a_user_changes_their_password_and_only_this_browser_stays_in(http):
    def change(password, new, again):
        return http.post("/account", data={"password": password, "new": new, "again": again})

    with visitor_of(http.base_url) as phone:
        log_in(phone), log_in(http)
        assert "is wrong" in change("guess", OTHER_PASSWORD, OTHER_PASSWORD).text
        assert "differ" in change(PASSWORD, OTHER_PASSWORD, PASSWORD).text
        assert "from 12 to" in change(PASSWORD, "short", "short").text
        assert is_logged_in(phone)
        assert change(PASSWORD, "un mot de passe é", "un mot de passe é").status_code == 303
        assert is_logged_in(http) and not is_logged_in(phone)
        log_in(phone, password="un mot de passe e\u0301")


def test_a_token_works_until_it_or_its_user_goes(http, client):
    def status(token):
        return http.get("/account", headers=bearing(token)).status_code

    first, second = (client.accounts.add_token("vera", n, can_write=True) for n in "ab")
    reader = client.accounts.add_token("vera", "c", can_write=False)
    assert [status(token) for token in (first, second, reader)] == [200, 200, 403]
    client.accounts.revoke_token("vera", "a")
    assert http.get("/api/objects", headers=bearing(first)).status_code == 401
    assert status(second) == 200
    client.accounts.remove("vera")
    assert status(second) == 303
    assert http.get("/api/objects", headers=bearing("a-proxy's-own")).status_code == 200


def test_no_secret_is_stored_logged_or_sent_back(http, client, pipeline, caplog):
    caplog.set_level(logging.INFO)
    token = client.accounts.add_token("vera", "tom", can_write=True)
    replies = [try_login(http, OTHER_PASSWORD, PASSWORD), try_login(http), http.get("/account")]
    replies.append(http.get("/api/objects", headers=bearing(token + "x")))
    with pipeline.database.reading() as connection:
        stored = [connection.execute(sa.select(t)).all() for t in tables.metadata.sorted_tables]
    everything = "".join([*(str(tuple(row)) for rows in stored for row in rows), caplog.text])
    everything += "".join(reply.text for reply in replies)
    assert "$argon2id$" in everything
    cookies = [value.partition(".")[0] for value in http.cookies.values()]
    for secret in (PASSWORD, OTHER_PASSWORD, token, *cookies):
        assert secret not in everything


@given(st.text("/\\\t\n .:@?#hx"))
@example("https://other.example/")
@example("/\t/other.example")
def test_a_login_leads_only_to_our_own_pages(address):
    as_a_browser_reads_it = re.sub(r"[\t\n]", "", own_page(address)).replace("\\", "/")
    assert urlsplit(urljoin("http://ours/login", as_a_browser_reads_it)).netloc == "ours"


@pytest.mark.slow
def test_the_commands_keep_users_and_tokens(pipeline, client):
    def run(*words, **options):
        result = fluxbroker(*words, settings=pipeline.settings, **options)
        return result.stdout + result.stderr

    assert "from 12 to" in run("users", "add", "vera", input="short\n", status=1)
    assert run("users", "add", "Vera", input=f"\ufeff{PASSWORD}\r\n") == "Added vera.\n"
    assert outcome(client, "vera", PASSWORD, "a") is True
    assert re.search(r"vera \d{4}-.* 1 +0\n", run("users", "list"))
    token = run("tokens", "add", "vera", "tom", "--read-only").strip()
    assert not client.accounts.by_token(token).can_write
    assert re.search(r"vera +tom +read( +\d{4}-\S+ \S+){2}\n", run("tokens", "list"))
    assert token.lower() not in run("tokens", "revoke", "vera", token, status=1).lower()
