"""Local services whose data stays in a folder from one command to the next."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from broker.base.errors import FluxbrokerError
from broker.local.kafka import Kafka
from broker.local.postgres import ROOT_HOME, Postgres


def home() -> Path:
    usual = ROOT_HOME if os.geteuid() == 0 else user_data_path("fluxbroker")
    return Path(os.environ.get("FLUXBROKER_HOME") or usual)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fluxbroker-") as name:
        Path(name).chmod(0o711)  # under root, Postgres runs as another user
        yield Path(name)


@contextmanager
def running(
    folder: Path, *, postgres: bool = True, kafka: bool = True, afresh: bool = False
) -> Iterator[dict[str, str]]:
    """Settings that reach the services. One that another command already runs is shared."""
    with ExitStack() as stack:
        settings = {}
        for name, setting, wanted in (
            ("postgres", "database_url", postgres),
            ("kafka", "kafka", kafka),
        ):
            if wanted:
                settings[setting] = _address(folder, name, stack, afresh)
        yield settings


def _address(folder: Path, name: str, stack: ExitStack, afresh: bool) -> str:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FluxbrokerError(f"cannot create {folder}: {error.strerror}") from None
    note = folder / f"{name}.address"
    with FileLock(folder / f"{name}.starting"):
        try:
            stack.enter_context(FileLock(folder / f"{name}.lock", timeout=0))
        except Timeout:
            if afresh:
                raise FluxbrokerError(
                    f"another fluxbroker is using {folder}: stop it first"
                ) from None
            return note.read_text()
        if afresh:
            shutil.rmtree(folder / name, ignore_errors=True)
        if name == "postgres":
            address = stack.enter_context(Postgres(folder / name)).url
        else:
            address = stack.enter_context(Kafka(folder / name)).address
        note.write_text(address)
    return address


def demo_folder() -> Path:
    return home() / "demo"


def isolated(addresses: dict[str, str]) -> dict[str, Any]:
    """Settings under which nothing goes to a real broker, whatever the environment says."""
    local = {"bootstrap.servers": addresses.get("kafka", ""), "security.protocol": "plaintext"}
    return {"kafka": "", "output_kafka": "", "kafka_options": local, **addresses}
