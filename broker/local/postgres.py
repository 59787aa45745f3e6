"""A private Postgres, reachable only through a socket in a folder that nobody else can open."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import psycopg2

from broker.base.errors import FluxbrokerError
from broker.local import conda
from broker.local.server import Server

OLDEST_VERSION = 14
ROOT_HOME = Path("/var/lib/fluxbroker")  # the server cannot run as root, nor see into /root


def find_programs() -> Path:
    on_path = [Path(found).resolve()] if (found := shutil.which("postgres")) else []
    for server in (*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))[::-1]):
        words = subprocess.run([server, "--version"], capture_output=True, text=True).stdout.split()
        major = words[2].split(".")[0] if len(words) > 2 else ""
        if major.isdigit() and int(major) >= OLDEST_VERSION and server.with_name("initdb").exists():
            return server.parent
    if os.geteuid() == 0:
        ROOT_HOME.mkdir(exist_ok=True)
    return conda.install("postgres", ["postgresql 17.*"], ROOT_HOME if os.geteuid() == 0 else None)


def _account() -> dict[str, Any]:
    if os.geteuid() != 0:
        return {}
    users = {entry.pw_name: entry for entry in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


class Postgres:
    """As a context, it runs on the data in `folder`, which it creates if need be."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def __enter__(self) -> Self:
        programs, account, data = find_programs(), _account(), self._folder / "data"
        data.mkdir(parents=True, exist_ok=True)
        self._programs = programs
        self._sockets = Path(tempfile.mkdtemp(prefix="fluxbroker-", dir="/tmp"))  # a short path
        self.url = self.url_of("postgres")
        try:
            if account:
                for path in (data, self._sockets):
                    os.chown(path, account["user"], account["group"])
            if not (data / "PG_VERSION").exists():
                self._create(programs, data, account)
            options = ["-k", self._sockets, "-c", "listen_addresses=", "-c", "port=5432"]
            tuning = ["-c", "shared_buffers=256MB", "-c", "max_wal_size=2GB"]
            command: list[Any] = [programs / "postgres", "-D", data, *options, *tuning]
            log = self._folder / "log.txt"
            self.server = Server(
                "Postgres", command, log, self._answers, signal.SIGINT, cwd="/", **account
            )
            self.server.start()
        except BaseException:
            shutil.rmtree(self._sockets)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()
        shutil.rmtree(self._sockets, ignore_errors=True)

    def _create(self, programs: Path, data: Path, account: dict[str, Any]) -> None:
        options = ["--username=fluxbroker", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        command: list[str | Path] = [programs / "initdb", "-D", data, *options]
        result = subprocess.run(command, capture_output=True, text=True, cwd="/", **account)
        if result.returncode:
            hint = " As root, use a folder that other users can reach." if account else ""
            raise FluxbrokerError(f"cannot create a database: {result.stderr.strip()}.{hint}")

    def _connect(self) -> Any:
        return psycopg2.connect(host=self._sockets, port=5432, user="fluxbroker", dbname="postgres")

    def _answers(self) -> bool:
        try:
            self._connect().close()
        except psycopg2.OperationalError:
            return False
        return True

    def url_of(self, database: str) -> str:
        return f"postgresql://fluxbroker@/{database}?host={self._sockets}&port=5432"

    def _execute(self, *statements: str) -> None:
        with closing(self._connect()) as connection:
            connection.autocommit = True
            for statement in statements:
                connection.cursor().execute(statement)

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"scratch_{os.urandom(6).hex()}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url_of(name)

    def _shut_out(self, url: str) -> str:
        """End all connections to a database from `new_database`, and return its name."""
        name = url.partition("?")[0].rpartition("/")[2]
        self._execute(
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )
        return name

    def copy(self, url: str) -> str:
        """The URL of a copy, as from a backup of its files."""
        name, copy = self._shut_out(url), f"scratch_{os.urandom(6).hex()}"
        self._execute(
            f"CREATE DATABASE {copy} TEMPLATE {name}",
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS true",
        )
        return self.url_of(copy)

    def put_back(self, url: str, copy_url: str) -> None:
        """The copy takes the database's place."""
        name, copy = self._shut_out(url), self._shut_out(copy_url)
        self._execute(
            f"DROP DATABASE {name} WITH (FORCE)",
            f"ALTER DATABASE {copy} RENAME TO {name}",
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS true",
        )

    def dump(self, url: str) -> bytes:
        command: list[str | Path] = [self._programs / "pg_dump", "--format=custom", url]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def restore(self, url: str, dump: bytes) -> None:
        """In the place of what the database holds."""
        options = ["--clean", "--single-transaction", "--dbname", url]
        subprocess.run([self._programs / "pg_restore", *options], input=dump, check=True)
