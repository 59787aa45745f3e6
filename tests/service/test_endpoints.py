"""Every kind of endpoint against servers that are slow, redirect, or say too much."""

import gzip
import socket
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
import requests

from broker.base.exchanges import Exchange
from broker.objects.notices import example
from broker.service.endpoints import open_endpoint
from broker.service.settings import Settings

OK = b"HTTP/1.1 200 OK\r\n"
MAIL = "mailto://127.0.0.1:{}?from=a@here.test&to=b@here.test"
PLAIN, APPRISE = "http://127.0.0.1:{}/hook", "json://127.0.0.1:{}/hook"
MIB = 2**20


class Scripted(StreamRequestHandler):
    def handle(self):
        server = self.server
        server.visits += 1
        if server.is_http:
            head = b"".join(iter(self.rfile.readline, b"\r\n")).lower()
            self.rfile.read(int(head.partition(b"content-length:")[2].split()[0]))
        with suppress(OSError):
            for part in server.reply(server.server_address[1]):
                self.wfile.write(part)
                server.sent_bytes += len(part)
        server.ended.set()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingTCPServer(("127.0.0.1", 0), Scripted) as server:
        server.daemon_threads, server.is_http = True, True
        server.visits, server.sent_bytes, server.ended = 0, 0, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cause_from(server, address, reply):
    server.reply, server.is_http = reply, address != MAIL
    settings = Settings(endpoints={"team": address.format(server.server_address[1])})
    return open_endpoint(settings, "team")(example("team"))


def test_apprise_waits_longer_than_its_own_four_seconds(server):
    def slow(_):
        time.sleep(4.5)
        yield OK + b"\r\n"

    assert cause_from(server, APPRISE, slow) is None


@pytest.mark.parametrize(
    ("address", "start"),
    [(PLAIN, OK + b"X: "), (APPRISE, OK + b"X: "), (APPRISE, OK + b"\r\n"), (MAIL, b"220 ")],
)
def test_a_reply_that_drips_is_hung_up_on(server, monkeypatch, address, start):
    monkeypatch.setattr("broker.service.endpoints.TIMEOUT_SECONDS", 1)

    def dripping(_):
        yield start
        while True:
            time.sleep(0.05)
            yield b"x"

    assert cause_from(server, address, dripping) == "no whole reply in 1 s"
    assert server.ended.wait(60)


@pytest.mark.parametrize("address", [PLAIN, APPRISE, APPRISE + "?redirect=yes"])
@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(server, address, status):
    def moved(port):
        yield f"HTTP/1.1 {status} Moved\r\nLocation: http://127.0.0.1:{port}/b\r\n\r\n".encode()

    assert (cause_from(server, address, moved), server.visits) == (f"HTTP {status}", 1)


@pytest.mark.parametrize(
    ("address", "start", "cause"),
    [
        (PLAIN, OK + b"\r\n", None),
        (APPRISE, OK + b"\r\n", None),
        (APPRISE, b"HTTP/1.1 400 No\r\n\r\n", "HTTP 400"),
        (PLAIN, b"HTTP/1.1 302 Moved\r\nLocation: /b\r\n\r\n", "HTTP 302"),
        (MAIL, b"", "the service did not take it"),
    ],
)
def test_a_huge_reply_is_left_unread(server, address, start, cause):
    lines = (b"220-" + b"x" * 4090 + b"\r\n") * 256
    assert cause_from(server, address, lambda _: [start, *[lines] * 512]) == cause
    assert server.ended.wait(60) and server.sent_bytes < (320 if address == MAIL else 64) * MIB


def test_a_compressed_reply_is_not_inflated(server):
    packed = gzip.compress(bytes(8 * MIB))
    server.reply = lambda _: [OK + b"Content-Encoding: gzip\r\n\r\n", packed]
    assert Exchange(60).request("POST", PLAIN.format(server.server_address[1]), {}) == packed


def test_the_libraries_of_the_users_own_program_are_left_as_they_are():
    assert socket.SocketIO.readinto.__module__ == "socket"
    assert requests.adapters.HTTPAdapter.send.__module__ == "requests.adapters"
    assert requests.Session().hooks == {"response": []}
