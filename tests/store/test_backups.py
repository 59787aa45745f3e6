"""The manual's backup and restore, and restores that must change nothing."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import closing

import psycopg2
import pytest

from broker import Client, FluxbrokerError
from broker.local import services
from broker.local.postgres import find_programs
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.store import migrate
from broker.store.backups import Backups
from broker.store.database import Database
from tests.support import ROOT, alerts_of, curve_of, fluxbroker, store

PAGE = (ROOT / "docs/operate/running.md").read_text()
BACK_UP, RESTORE = re.findall(r"```sh\n(.*?)```", PAGE.partition("## Backups")[2], re.DOTALL)
RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"
ALERTS = alerts_of(curve_of(3))


def follow(steps, url, folder):
    for line in steps.splitlines():
        fluxbroker(*shlex.split(line)[1:], settings=Settings(database_url=url), cwd=folder)


def sql(url, statement):
    with closing(psycopg2.connect(url)) as connection, connection:
        (cursor := connection.cursor()).execute(statement)
        return cursor.fetchall() if cursor.description else None


def add(url, alerts):
    """Stores them, and returns the object's revisions."""
    settings = Settings(database_url=url)
    with closing((pipeline := Pipeline(settings, create=True)).database):
        store(pipeline, alerts)
    with Client(settings) as client:
        return client.history("1").revision.tolist()


@pytest.fixture
def url(postgres):
    """Of a database with one answer."""
    add(made := postgres.new_database(), ALERTS[:1])
    return made


@pytest.mark.slow
def test_the_manual_restores_into_an_empty_database(url, postgres, tmp_path):
    follow(BACK_UP, url, tmp_path)
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600]
    follow(RESTORE, empty := postgres.new_database(), tmp_path)
    first, following = add(empty, ALERTS[1:2])
    assert first == 1 and following > 1_000


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_manual_restores_an_older_backup_over_an_upgraded_database(release, postgres, tmp_path):
    url, answers = postgres.new_database(), "SELECT count(*) FROM classifications"
    sql(url, (ROOT / "tests/released" / release / "database.sql").read_text())
    old = sql(url, RELATIONS), sql(url, answers)
    dump = [find_programs() / "pg_dump", "--format=custom", "--file=fluxbroker.dump", url]
    subprocess.run(dump, cwd=tmp_path, check=True)
    with closing(Database(url)) as database:
        migrate.upgrade(database)
    new = sql(url, RELATIONS)
    add(url, alerts_of(curve_of(2), "since") + ALERTS[:1])

    restore, upgrade = RESTORE.splitlines()
    follow(restore, url, tmp_path)
    assert (sql(url, RELATIONS), sql(url, answers)) == old  # as the older release needs it
    follow(upgrade, url, tmp_path)
    assert sql(url, RELATIONS) == new != old[0]


@pytest.mark.slow
def test_the_manual_restores_under_local_and_into_a_new_folder(tmp_path):
    with services.scratch_folder() as folder:
        with services.running(folder, kafka=False) as own:
            add(url := own.addresses["database_url"], ALERTS[:1])
            follow(BACK_UP, url, tmp_path)
            assert add(url, ALERTS[1:2]) == [1, 2]
            follow(RESTORE, url, tmp_path)
            first, following = add(url, ALERTS[2:])
            assert first == 1 and following > 1_000
        shutil.rmtree(folder / "postgres")
        with services.running(folder, kafka=False):
            follow(RESTORE, url, tmp_path)
            assert add(url, []) == [1]


@pytest.mark.parametrize("kept", [0.0, 0.5, 0.999])
def test_a_backup_that_was_cut_short_changes_nothing(url, postgres, kept):
    dump = postgres.dump(url)
    os.truncate(dump, int(kept * dump.stat().st_size))
    add(url, ALERTS[1:2])
    with pytest.raises(FluxbrokerError, match="pg_restore failed, so nothing has changed"):
        postgres.restore(url, dump)
    assert add(url, []) == [1, 2]


@pytest.mark.parametrize("version", [None, "9999", "5f2e1c0a"])
def test_another_programs_database_is_not_overwritten(url, postgres, version):
    sql(other := postgres.new_database(), "CREATE TABLE users AS SELECT 'theirs' AS name")
    if version:
        sql(other, f"CREATE TABLE alembic_version AS SELECT '{version}' AS version_num")
    with pytest.raises(FluxbrokerError, match="another program" if version else "already exists"):
        postgres.restore(other, postgres.dump(url))
    assert sql(other, "SELECT name FROM users") == [("theirs",)]


def test_a_dump_of_something_else_is_refused(url, postgres, tmp_path):
    part = ["--format=custom", "--table=objects", f"--file={tmp_path / 'part'}"]
    subprocess.run([find_programs() / "pg_dump", *part, url], check=True)
    with pytest.raises(FluxbrokerError, match="not a backup of a whole"):
        postgres.restore(url, tmp_path / "part")


def test_a_backup_that_fails_leaves_the_last_one(url, postgres, tmp_path):
    (file := tmp_path / "fluxbroker.dump").write_text("the last one")
    sql(url, f"CREATE ROLE {(role := f'guest_{os.urandom(4).hex()}')} LOGIN")
    sql(url, f"GRANT SELECT ON alembic_version TO {role}")
    for other, programs, cause in (
        (postgres.new_database(), find_programs(), "no fluxbroker tables"),
        (url.replace("fluxbroker@", f"{role}@"), find_programs(), "permission denied"),
        (url, tmp_path, "pg_dump is not on this machine"),
    ):
        with pytest.raises(FluxbrokerError, match=cause):
            Backups(other, programs).write(file)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["the last one"]
