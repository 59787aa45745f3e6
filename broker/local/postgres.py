"""A private Postgres, reachable only through a socket in a folder that nobody else can open."""

import os
import pwd
import re
import shutil
import signal
import stat
import subprocess
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import psycopg2

from broker.base.errors import FluxbrokerError
from broker.local import conda
from broker.local.server import AddressTaken, Server

if TYPE_CHECKING:
    from broker.store.backups import Backups

OLDEST_VERSION = 14
ROOT_HOME = Path("/var/lib/fluxbroker")  # the server cannot run as root, nor see into /root

_SOCKETS = "/tmp/fluxbroker-"  # how the folder's name starts: a socket's path must be short
_PRIVATE_FOLDER = stat.S_IFDIR | 0o700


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


def socket_folder(url: str) -> Path | None:
    """The folder of its socket, if this is the URL of a private Postgres."""
    found = re.search(rf"[?&]host=({_SOCKETS}\w+)(&|$)", url)
    return Path(found[1]) if found else None


class Postgres:
    """As a context, it runs on the data in `folder`, which it creates if need be.

    `url` is one that it has had before. Without that, it makes up a place for its socket.
    """

    def __init__(self, folder: Path, url: str | None = None) -> None:
        self._folder = folder.resolve()
        self._sockets = socket_folder(url or "") or Path(_SOCKETS + os.urandom(6).hex())
        self._has_sockets = False
        self.url = self.url_of("postgres")

    def __enter__(self) -> Self:
        programs, account, data = find_programs(), _account(), self._folder / "data"
        data.mkdir(parents=True, exist_ok=True)
        self._programs = programs
        if account:
            os.chown(data, account["user"], account["group"])
        if not (data / "PG_VERSION").exists():
            self._create(programs, data, account)
        options: list[str | Path] = [
            "-k",
            self._sockets,
            "-c",
            "listen_addresses=",
            "-c",
            "port=5432",
        ]
        tuning = ["-c", "shared_buffers=256MB", "-c", "max_wal_size=2GB"]
        self.server = Server(
            "Postgres",
            [programs / "postgres", "-D", data, *options, *tuning],
            self._folder / "log.txt",
            self._answers,
            signal.SIGINT,
            self._claim_sockets,
            cwd="/",
            **account,
        )
        try:
            self.server.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()
        if self._has_sockets:
            shutil.rmtree(self._sockets, ignore_errors=True)

    def _claim_sockets(self) -> None:
        """Make the socket's folder. One that is there already must be private, and unused."""
        self._has_sockets, account = False, _account()
        try:
            self._sockets.mkdir(0o700)
            if account:
                os.chown(self._sockets, account["user"], account["group"])
        except FileExistsError:
            found, owner = self._sockets.lstat(), account.get("user", os.geteuid())
            is_private = (found.st_uid, found.st_mode) == (owner, _PRIVATE_FOLDER)
            if not is_private or self._answers():
                raise AddressTaken("Postgres", self._sockets) from None
        self._has_sockets = True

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

    def _backups(self, url: str) -> "Backups":
        from broker.store.backups import Backups  # slow to load, and `local` has no use for it

        return Backups(url, self._programs)

    def dump(self, url: str) -> Path:
        """A backup of a database, in this server's folder."""
        self._backups(url).write(file := self._folder / f"{os.urandom(6).hex()}.dump")
        return file

    def restore(self, url: str, dump: Path) -> None:
        self._backups(url).restore(dump)
