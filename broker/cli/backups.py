"""Commands that back the database up, and restore it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from broker.cli.options import DATABASE, check_output, with_settings

if TYPE_CHECKING:
    from broker.service.settings import Settings
    from broker.store.backups import Backups


def _backups(settings: "Settings") -> "Backups":
    """A private Postgres is served by its own programs, which need not be on the PATH."""
    from broker.local.postgres import find_programs, socket_folder
    from broker.service.connect import database_url
    from broker.store.backups import Backups

    url = database_url(settings)
    return Backups(url, find_programs() if socket_folder(url) else None)


@with_settings(*DATABASE)
def backup(
    settings: "Settings", file: Annotated[Path, Argument(help="The file to write.")]
) -> None:
    """Save the whole database in a file. Workers can go on meanwhile."""
    check_output(file)
    _backups(settings).write(file)
    print(f"Wrote {file}.")


@with_settings(*DATABASE)
def restore(
    settings: "Settings",
    file: Annotated[Path, Argument(help="From `db backup`, or `pg_dump --format=custom`.")],
) -> None:
    """Replace all that is stored with a backup. Stop the workers first."""
    from broker.store.migrate import HEAD

    (backups := _backups(settings)).restore(file)
    print(f"Restored {file}.")
    if (version := backups.version()) != HEAD:
        print(f"It has version {version}, and this release needs {HEAD}: see `db upgrade`.")
