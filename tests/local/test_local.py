"""`fluxbroker local` from one start to the next."""

import os
import shutil
import signal
import socket
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

from broker import Client
from broker.local import services, settings_file
from broker.local.postgres import socket_folder
from broker.local.services import scratch_folder
from broker.service.settings import Settings
from broker.stream.consume import stream_worker
from tests.support import COMMAND, curve_of, fluxbroker, packets_of, published, send, wait_for

ADDRESSES = {"database_url": "postgresql://fluxbroker@/postgres", "kafka": "127.0.0.1:4000"}
OWN_SETTINGS = """# The team's
login_to_read = true

[filters.young]
topic = "young"
"""


@pytest.fixture
def folder():
    with scratch_folder() as made:
        yield made


@pytest.fixture
def start_local(folder):
    """Starts the command, and returns once it is running."""
    started = []

    def start():
        log = folder / f"said{len(started)}.txt"
        with log.open("w") as file:
            process = subprocess.Popen([*COMMAND, "local", folder], stdout=file, stderr=file)
        process.said = log.read_text
        started.append(process)
        wait_for(lambda: "Running" in process.said() or process.poll() is not None)
        assert process.poll() is None, process.said()
        return process

    yield start
    for process in started:
        process.terminate()
        process.wait()


def kill_server(local, program):
    children = Path(f"/proc/{local.pid}/task/{local.pid}/children").read_text().split()
    (pid,) = (p for p in children if Path(f"/proc/{p}/comm").read_text().strip() == program)
    os.kill(int(pid), signal.SIGKILL)


@pytest.mark.slow
def test_settings_stay_and_a_running_worker_outlasts_restarts_and_deaths(folder, start_local):
    local, file = start_local(), folder / "services.toml"
    file.write_text(written := file.read_text() + OWN_SETTINGS)
    settings, packets = Settings.load(file), packets_of({"1": curve_of(3)})
    assert "another fluxbroker is using" in fluxbroker("local", folder, status=1).stderr

    def answer(count):
        send(settings, packets[count - 1 : count])
        wait_for(lambda: worker.step() >= 0 and worker.tally.alerts.get("answered") == count)
        assert len(client.history("1")) == count

    send(settings, [])  # which makes the topic
    with stream_worker(settings) as (worker, _), Client(settings) as client:
        answer(1)
        local.kill()  # its servers are still stopping as the next one starts
        local.wait()
        local = start_local()
        assert file.read_text() == written and "WARNING" not in local.said().upper()
        answer(2)
        for program, name in (("postgres", "Postgres"), ("java", "Kafka")):
            kill_server(local, program)
            wait_for(lambda name=name: f"{name} is running again" in local.said())
        answer(3)
    assert [message["revision"] for message in published(settings)] == [1, 2, 3]

    shutil.rmtree(folder / "postgres/data/global")
    kill_server(local, "postgres")
    assert local.wait(180) == 1 and "error: Postgres did not start" in local.said()


@pytest.mark.slow
def test_a_folder_from_0_3_0_keeps_its_settings_and_only_a_taken_address_moves(folder):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        taken = f"127.0.0.1:{other_program.getsockname()[1]}"
        sockets = f"/tmp/fluxbroker-_{os.urandom(4).hex()[1:]}"
        url = f"postgresql://fluxbroker@/postgres?host={sockets}&port=5432"
        (folder / "postgres.address").write_text(url)
        (folder / "kafka.address").write_text(taken)
        text = f'database_url = "{url}"\nkafka = "fink.example.org:1"\noutput_kafka = "{taken}"\n'
        (file := folder / "services.toml").write_text(text + OWN_SETTINGS)
        with services.running(folder) as own:
            settings_file.add_addresses(file, own.addresses)
    assert own.addresses["database_url"] == url and own.addresses["kafka"] != taken
    assert file.read_text() == text.replace(taken, own.addresses["kafka"]) + OWN_SETTINGS


@pytest.mark.slow
@pytest.mark.parametrize("holder", ["a copy of the folder", "a folder that is open to others"])
def test_a_socket_that_is_not_its_own_is_left_alone(folder, holder, caplog):
    with ExitStack() as stack:
        with services.running(folder / "first", kafka=False) as own:
            url = own.addresses["database_url"]
        if holder == "a copy of the folder":
            stack.enter_context(services.running(folder / "first", kafka=False))
        else:
            socket_folder(url).mkdir()
            socket_folder(url).chmod(0o755)
            stack.callback(socket_folder(url).rmdir)
        (folder / "second").mkdir()
        shutil.copy(folder / "first/postgres.address", folder / "second")
        with services.running(folder / "second", kafka=False) as own:
            assert own.addresses["database_url"] != url
        assert socket_folder(url).exists() and "gets a new one" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_settings_that_were_there_first_get_the_addresses_that_they_lack(tmp_path, encoding):
    own = 'kafka = "fink.example.org:1"\n' + OWN_SETTINGS
    (real := tmp_path / "mine.toml").write_text(own, encoding, newline="\r\n")
    real.chmod(0o640)
    (file := tmp_path / "services.toml").symlink_to(real)
    for _ in range(2):
        settings_file.add_addresses(file, ADDRESSES)
    added = {"database_url": ADDRESSES["database_url"], "output_kafka": ADDRESSES["kafka"]}
    assert tomllib.loads(real.read_text()) == tomllib.loads(own) | added
    assert real.stat().st_mode & 0o777 == 0o640
