"""Back the database up to a file, and restore it, with Postgres's own programs."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO

from alembic.runtime.migration import MigrationContext
from psycopg2.extensions import make_dsn

from broker.base.errors import FluxbrokerError
from broker.store import catalogs, migrate, restores, tables, user_tables  # noqa: F401
from broker.store.database import Database

# With the modules above, every table has been declared.
_TABLES = "alembic_version", restores.EARLIER_NAME, *tables.metadata.tables
_DROP_TABLES = f"DROP TABLE IF EXISTS {', '.join(_TABLES)} CASCADE"
_IN_EVERY_BACKUP = {"alembic_version", "objects", "classifications", "outbox"}


class Backups:
    """`programs` is the folder of pg_dump, pg_restore and psql, unless they are on the PATH."""

    def __init__(self, url: str, programs: Path | None = None) -> None:
        self._url, self._programs = url, programs
        with closing(Database(url)) as database:
            parameters = database.libpq_parameters()
        self._environment = dict(os.environ)
        if password := parameters.pop("password", None):  # anybody can read a command's arguments
            self._environment["PGPASSWORD"] = password
        self._target = "--no-password", f"--dbname={make_dsn(**parameters)}"

    def write(self, file: Path) -> None:
        """Only its owner can read the file. A failure leaves an earlier backup as it was."""
        if self.version() is None:
            raise FluxbrokerError("the database has no fluxbroker tables to back up")
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            (draft := Path(scratch, file.name)).touch(0o600)
            self._run("pg_dump", "--format=custom", f"--file={draft}", *self._target)
            draft.replace(file)

    def restore(self, file: Path) -> None:
        """Put the backup in the place of what the database holds: all of it, or nothing."""
        file = file.resolve(strict=True)
        listed = re.findall(r" TABLE DATA \S+ (\S+)", self._run("pg_restore", "--list", file))
        if not _IN_EVERY_BACKUP.issubset(listed):
            raise FluxbrokerError(f"{file} is not a backup of a whole fluxbroker database")
        version = self.version()
        if version and not (re.fullmatch(r"\d{4}", version) and version <= migrate.HEAD):
            raise FluxbrokerError(
                f"the database has version {version}, which this release does not know: "
                "it belongs to a newer fluxbroker, or to another program"
            )
        self._load(file, replacing=version is not None)
        with closing(Database(self._url)) as database, database.writing() as connection:
            restores.note_restored(connection)

    def version(self) -> str | None:
        """The version of the database's tables, or None if it has none."""
        with closing(Database(self._url)) as database, database.reading() as connection:
            return MigrationContext.configure(connection).get_current_revision()

    def _load(self, file: Path, *, replacing: bool) -> None:
        """pg_restore alone drops only what the backup has, and an upgrade may have added more.

        So psql drops our tables, and then runs pg_restore's script in the same transaction. The
        script's last line is its COMMIT, which a damaged backup never reaches.
        """
        options = ["--single-transaction", "--no-owner", "--no-privileges", "--file=-"]
        options += ["--clean", "--if-exists"] if replacing else []
        first = f"BEGIN; {_DROP_TABLES}" if replacing else "BEGIN"
        quietly = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"
        with subprocess.Popen(
            [self._program("pg_restore"), *options, file],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as script:
            assert script.stdout and script.stderr
            try:
                given = f"--command={first}", "--file=-"
                self._run("psql", *quietly, *given, *self._target, stdin=script.stdout)
            finally:
                script.stdout.close()
                complaint = script.stderr.read()
                if script.wait() > 0:  # then that is the cause of any failure in psql too
                    raise _failure("pg_restore", complaint)
        if script.returncode:
            raise _failure("pg_restore", "it was killed")

    def _program(self, name: str) -> str:
        if found := shutil.which(name, path=self._programs):
            return found
        raise FluxbrokerError(
            f"{name} is not on this machine: install Postgres's client programs, "
            "of the server's version"
        )

    def _run(self, name: str, *arguments: str | Path, stdin: IO[str] | None = None) -> str:
        result = subprocess.run(
            [self._program(name), *arguments],
            stdin=stdin,
            env=self._environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            raise _failure(name, result.stderr)
        return result.stdout


def _failure(program: str, complaint: str) -> FluxbrokerError:
    lines = complaint.strip().splitlines()
    errors = [line for line in lines if "error:" in line.lower()] or lines[-1:]
    return FluxbrokerError(f"{program} failed, so nothing has changed: {' '.join(errors)}")
