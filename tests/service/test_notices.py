import email.policy
import html
import threading
from socketserver import StreamRequestHandler, TCPServer

import pytest

from broker.base.errors import FluxbrokerError
from broker.objects.filters import Filter
from broker.objects.notices import example
from broker.service.apprise_program import notify
from broker.service.client import Client
from broker.service.endpoints import open_endpoint
from broker.service.notifier import notifying
from broker.service.settings import Settings
from broker.store.prune import prune
from broker.stream.consume import consume_files, consume_stream, stream_worker
from tests.hooks import SECRET, telling
from tests.support import (
    alerts_of,
    curve_of,
    fluxbroker,
    packets_of,
    published,
    send,
    store,
    wait_for,
)


def test_people_are_told_once_of_each_object_even_after_a_prune(pipeline, client, hook):
    pipeline.settings = telling(pipeline.settings, hook, plain="http", apprise="json")
    alerts = alerts_of(curve_of(9), "7", ra=10.0)
    with notifying(pipeline.settings):
        store(pipeline, alerts[3:6])
        store(pipeline, alerts[6:7])
    assert prune(pipeline.database, 0)["objects"] == 1
    with notifying(pipeline.settings):
        store(pipeline, alerts[7:])
    assert sorted(name for name, _ in hook.received) == ["apprise", "plain"]
    record, message = dict(hook.received)["plain"], dict(hook.received)["apprise"]
    assert (record["object_id"], record["link"]) == ("7", "http://here.test/objects/rubin:7")
    assert (record["ra"], round(record["age_days"])) == (10.0, 15)
    assert message["title"] == "new: 7"
    for part in (
        record["top_class"],
        "Magnitude 2",
        "at least 15.",
        "00:40:00.00 -20:00",
        record["link"],
    ):
        assert part in message["message"]


def test_slack_gets_the_notice_as_a_message(hook, monkeypatch):
    here = f"http://127.0.0.1:{hook.server_port}/slack"
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", here)
    address = "https://hooks.slack.com/services/T00000000/B00000000/" + "x" * 24
    notice = example("team")  # sent by this process, since no other has the stand-in's address
    assert notify(address, notice.title(), notice.text("http://here.test"), seconds=10)
    ((_, message),) = hook.received
    assert message["attachments"][0]["title"] == "test: made-up"
    assert "Magnitude 19.00 in ztfr" in message["attachments"][0]["text"]


class Mailbox(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mail = email.message_from_bytes(text, policy=email.policy.default)
            self.wfile.write(b"250 done\r\n")


def test_an_email_has_the_class_magnitude_age_position_and_link():
    with TCPServer(("127.0.0.1", 0), Mailbox) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"mailto://127.0.0.1:{server.server_address[1]}?from=a@here.test&to=b@here.test"
        settings = Settings(endpoints={"me": address}, public_url="http://here.test")
        assert open_endpoint(settings, "me")(example("me")) is None
    assert (server.mail["To"], server.mail["Subject"]) == ("b@here.test", "test: made-up")
    text = html.unescape(server.mail.get_body().get_content()).replace("\xa0", " ")
    for part in ("Ia, with", "19.00", "Age 3", "00:00:00", "http://here.test/objects/ztf:made-up"):
        assert part in text


def test_a_dead_endpoint_loses_nothing_and_its_address_is_shown_nowhere(
    pipeline, client, hook, caplog
):
    caplog.set_level("DEBUG")
    pipeline.settings = settings = telling(pipeline.settings, hook, plain="http", apprise="json")
    hook.is_down = True
    with notifying(settings):
        store(pipeline, alerts_of(curve_of(2), "1") + alerts_of(curve_of(2), "2"))
    assert client.overview().unsent_notices == {"apprise": 2, "plain": 2}
    shown = fluxbroker("notices", "list", settings=Settings(database_url=settings.database_url))
    assert "HTTP 500" in shown.stdout and "HTTP 500" in caplog.text
    assert SECRET not in shown.stdout + caplog.text + pipeline.setup + repr(settings)
    hook.is_down = False
    with notifying(settings):
        wait_for(lambda: len(hook.received) == 4)
    assert client.overview().unsent_notices == {}


def test_one_refused_notice_does_not_block_the_next_and_can_be_dropped(pipeline, client, hook):
    pipeline.settings = telling(pipeline.settings, hook, plain="http")
    store(pipeline, alerts_of(curve_of(1), "refused"))
    store(pipeline, alerts_of(curve_of(1), "<!channel> @all\nhttp://x.test"))
    with notifying(pipeline.settings):
        wait_for(lambda: hook.received)
    assert hook.received[0][1]["text"].splitlines()[0] == "new: ??channel? ?all?http:??x.test"
    plain = Settings(database_url=pipeline.settings.database_url)
    assert "Dropped 1" in fluxbroker("notices", "drop", "plain", settings=plain).stdout
    assert client.overview().unsent_notices == {}


def test_rejected_notices_delay_no_good_one(pipeline, hook, monkeypatch):
    pipeline.settings = telling(pipeline.settings, hook, plain="http")
    store(pipeline, [alerts_of(curve_of(1), f"refused {i}")[0] for i in range(8)])
    store(pipeline, alerts_of(curve_of(1), "good"))
    monkeypatch.setattr("broker.service.courier.IDLE_SECONDS", 10_000)  # so there is no retry
    with notifying(pipeline.settings):
        pass
    assert [body["object_id"] for _, body in hook.received] == ["good"]


def backlog():
    """Twenty supernovae that are long over, and one that is three days old."""
    old = {str(i): curve_of(20, i, start=60_000.0 + i) for i in range(1, 21)}
    return packets_of(old | {"99": curve_of(2, start=60_070.0)})


@pytest.mark.parametrize("from_files", [False, True])
def test_of_a_backlog_people_hear_only_of_what_still_passes_at_its_end(
    new_settings, hook, tmp_path, monkeypatch, from_files
):
    monkeypatch.setattr("broker.stream.backlog.LOOK_SECONDS", 0.02)
    settings = telling(new_settings(batch_size=10), hook, {"max_age_days": 10}, plain="http")
    if from_files:
        for i, packet in enumerate(backlog()):
            (tmp_path / f"{i:03}.avro").write_bytes(packet.data)
        consume_files(settings, [tmp_path])
    else:
        send(settings, backlog())
        consume_stream(settings, until_idle=True)
    assert [(body["object_id"], round(body["age_days"])) for _, body in hook.received] == [
        ("99", 2)
    ]
    with Client(settings) as client:
        assert client.overview().unsent_notices == {}


def test_a_worker_that_stops_within_a_backlog_tells_nobody_and_the_next_goes_on(new_settings, hook):
    settings = telling(new_settings(batch_size=10), hook, {"max_age_days": 10}, plain="http")
    send(settings, backlog())
    with stream_worker(settings) as (worker, _):
        wait_for(worker.step)
    with notifying(settings), Client(settings) as client:  # as `add` or `reclassify` would
        assert client.overview().unsent_notices["plain"] > 0
    another_broker = new_settings().model_dump(include={"topics", "group"})
    consume_stream(settings.model_copy(update=another_broker), until_idle=True)
    assert hook.received == []
    consume_stream(settings, until_idle=True)
    assert [body["object_id"] for _, body in hook.received] == ["99"]


def test_people_are_told_once_of_an_object_with_two_ids(pipeline, hook):
    pipeline.settings, curve = telling(pipeline.settings, hook, plain="http"), curve_of(9)
    with notifying(pipeline.settings):
        store(pipeline, alerts_of(curve[:3], "a", ra=10) + alerts_of(curve[3:6], "b", ra=10))
    with notifying(pipeline.settings):
        store(pipeline, alerts_of(curve[6:], "c", survey="ztf", ra=10))
    ((_, body),) = hook.received
    assert {f"rubin:{body['object_id']}", *body["other_ids"]} == {"rubin:a", "rubin:b"}
    assert f"Also known as {body['other_ids'][0]}" in body["text"]


def test_an_endpoint_that_hangs_holds_up_neither_the_stream_nor_another(
    new_settings, hook, monkeypatch
):
    monkeypatch.setattr("broker.service.endpoints.TIMEOUT_SECONDS", 120)
    monkeypatch.setattr("broker.service.notifier.LAST_ROUND_SECONDS", 1)
    settings = telling(new_settings(), hook, hangs="http", plain="http")
    send(settings, packets_of({str(i): curve_of(3) for i in (1, 2, 3)}))
    consume_stream(settings, until_idle=True)
    wait_for(lambda: len(hook.received) == 3)
    assert len(published(settings)) == 9
    with Client(settings) as client:
        assert client.overview().unsent_notices["hangs"] == 3


def test_an_address_can_come_from_the_environment_and_a_wrong_one_is_not_repeated(
    hook, tmp_path, monkeypatch
):
    (file := tmp_path / "own.toml").write_text('[endpoints]\nwrong = "nowhere:s3cret"\n')
    monkeypatch.setenv("FLUXBROKER_ENDPOINTS__MY_TEAM", f"http://127.0.0.1:{hook.server_port}/team")
    fluxbroker("notices", "test", "my_team", "-c", file)
    assert [name for name, _ in hook.received] == ["team"]
    refusal = fluxbroker("notices", "test", "wrong", "-c", file, status=1).stderr
    assert "endpoint wrong" in refusal and "s3cret" not in refusal
    with pytest.raises(FluxbrokerError, match="endpoints") as error:
        Settings.load(filters={"a": {"notify": [f"https://127.0.0.1/{SECRET}"]}})
    assert SECRET not in str(error.value)
    with pytest.raises(FluxbrokerError, match="no endpoint 'absent'"):
        notifying(Settings(filters={"a": Filter(notify="absent")})).__enter__()
