"""Local services whose data and addresses stay in a folder from one command to the next."""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from broker.base.errors import FluxbrokerError
from broker.local import settings_file
from broker.local.kafka import Kafka
from broker.local.postgres import ROOT_HOME, Postgres
from broker.local.server import AddressTaken, Server

log = logging.getLogger(__name__)

SETTINGS_FILE = "services.toml"
WATCH_SECONDS = 0.5


def home() -> Path:
    usual = ROOT_HOME if os.geteuid() == 0 else user_data_path("fluxbroker")
    return Path(os.environ.get("FLUXBROKER_HOME") or usual)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
        Path(name).chmod(0o711)  # under root, Postgres runs as another user
        yield Path(name)


@dataclass
class Services:
    addresses: dict[str, str] = field(default_factory=dict)  # by the setting that takes each
    servers: list[Server] = field(default_factory=list)  # those that this command runs

    def keep_running(self, stop: threading.Event) -> None:
        """Start again any that dies, until `stop` is set. Raises if one will not start."""
        while not stop.wait(WATCH_SECONDS):
            for server in self.servers:
                if server.has_died():
                    log.warning("%s has stopped: restarting it. See %s", server.name, server.log)
                    server.start()
                    log.info("%s is running again", server.name)


@contextmanager
def running(
    folder: Path,
    *,
    postgres: bool = True,
    kafka: bool = True,
    shared: bool = True,
    afresh: bool = False,
) -> Iterator[Services]:
    """A service that another command already runs is used as it is, if it may be `shared`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FluxbrokerError(f"cannot create {folder}: {error.strerror}") from None
    services = Services()
    with ExitStack() as stack:
        for name, setting, wanted in (
            ("postgres", "database_url", postgres),
            ("kafka", "kafka", kafka),
        ):
            if not wanted:
                continue
            with FileLock(folder / f"{name}.starting"):
                if _take_charge(folder, name, stack):
                    if afresh:
                        shutil.rmtree(folder / name, ignore_errors=True)
                    services.servers.append(_start(folder, name, stack))
                elif afresh or not shared:
                    raise FluxbrokerError(f"another fluxbroker is using {folder}: stop it first")
                services.addresses[setting] = _note(folder, name).read_text()
        yield services


def _note(folder: Path, name: str) -> Path:
    """The file with a service's address."""
    return folder / f"{name}.address"


def _take_charge(folder: Path, name: str, stack: ExitStack) -> bool:
    """False if another command runs the service."""
    try:
        stack.enter_context(FileLock(folder / f"{name}.lock", timeout=0))
    except Timeout:
        return False
    return True


def _start(folder: Path, name: str, stack: ExitStack) -> Server:
    """Start a service at its last address, so that its clients find it again."""

    def start_at(address: str | None) -> tuple[Server, str]:
        if name == "postgres":
            postgres = stack.enter_context(Postgres(folder / name, address))
            return postgres.server, postgres.url
        kafka = stack.enter_context(Kafka(folder / name, address=address))
        return kafka.server, kafka.address

    note = _note(folder, name)
    last = note.read_text().strip() if note.exists() else None
    try:
        server, address = start_at(last)
    except AddressTaken as error:
        log.warning("%s, so it gets a new one: restart any workers and web servers", error)
        server, address = start_at(None)
    if last and address != last:
        settings_file.replace_address(folder / SETTINGS_FILE, last, address)
    note.write_text(address)
    return server


def demo_folder() -> Path:
    return home() / "demo"


def isolated(services: Services) -> dict[str, Any]:
    """Settings under which nothing goes to a real broker, whatever the environment says."""
    addresses = services.addresses
    local = {"bootstrap.servers": addresses.get("kafka", ""), "security.protocol": "plaintext"}
    return {"kafka": "", "output_kafka": "", "kafka_options": local, **addresses}
