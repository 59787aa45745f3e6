"""Commands that change what is stored."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from broker.base.errors import FluxbrokerError
from broker.cli import backups
from broker.cli.options import DATABASE, KAFKA, MODEL, SCHEMAS, print_table, with_settings

if TYPE_CHECKING:
    from broker.objects.tracking import Tracked
    from broker.service.pipeline import Pipeline
    from broker.service.settings import Settings

db = Typer(help="The database's tables and backups.", no_args_is_help=True)
dead_letters = Typer(help="Messages that could not be read.", no_args_is_help=True)


@contextmanager
def publishing(settings: "Settings", *, dry_run: bool = False) -> Iterator["Pipeline"]:
    """New answers go out at the end, or else with any worker's next batch."""
    from broker.service.notifier import notifying
    from broker.service.pipeline import Pipeline
    from broker.store import outbox, unclaimed
    from broker.stream.consume import connect_output_if_any

    pipeline = Pipeline(settings)
    with closing(pipeline.database), nullcontext() if dry_run else notifying(settings):
        send = None if dry_run else connect_output_if_any(pipeline)
        pipeline.prepare()
        pipeline.compare_with_workers()
        yield pipeline
        if send:
            outbox.publish(pipeline.database, send)
        elif not dry_run:
            unclaimed.discard_oldest(pipeline.database)


@with_settings(*DATABASE, *KAFKA, *MODEL)
def reclassify(
    settings: "Settings",
    names: Annotated[
        list[str] | None,
        Argument(metavar="[OBJECT]...", help="Default: all, or those in --redshifts."),
    ] = None,
    redshifts: Annotated[Path | None, Option(help="A table of object_id and redshift.")] = None,
) -> None:
    """Classify stored objects again, with a new model, catalogue or redshift. Old answers stay."""
    from broker.objects import corrections
    from broker.service import revise
    from broker.store import lookup
    from broker.store.objects import all_keys
    from broker.tables.metadata import read_contexts

    with publishing(settings) as p:
        contexts = read_contexts(redshifts).items() if redshifts else ()
        given = {name: context for name, context in contexts if context.redshift}
        with p.database.reading() as connection:
            found = {name: lookup.resolve(connection, name) for name in given}
            by_key = {row.key: given[name] for name, row in found.items() if row}
            keys = [lookup.key_of(connection, name) for name in names or []] or list(by_key)
        if redshifts and not by_key:
            raise FluxbrokerError(f"{redshifts} has no redshift for any stored object")
        if len(by_key) < len(given):
            print(
                f"warning: {len(given) - len(by_key)} objects in {redshifts} are not stored",
                file=sys.stderr,
            )

        def change(tracked: "Tracked") -> None:
            if told := by_key.get(tracked.key):
                corrections.set_redshift(tracked, told)

        size, done, moved = revise.CHUNK_OBJECTS, 0, 0
        chunks = (keys[start : start + size] for start in range(0, len(keys), size))
        for chunk in chunks if keys else all_keys(p.database, size):
            for one in revise.revise(p, chunk, "reclassify", change):
                done += 1
                moved += one.tracked.stored.top_class != one.classification.answer.top_class
    print(f"Reclassified {done:,} objects; the top class changed for {moved:,}.")


@with_settings(*DATABASE)
def prune(
    settings: "Settings",
    older_than: Annotated[
        float, Option(min=0, max=36_500, metavar="DAYS", help="Since it was last written.")
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Delete quiet objects, superseded answers and dead letters, by age."""
    from broker.service.connect import open_database
    from broker.store import prune as pruning

    if not older_than >= 0:
        raise FluxbrokerError("--older-than takes a number of days")
    with closing(open_database(settings)) as database:
        removed = pruning.prune(database, older_than, dry_run=dry_run)
    counted = ", ".join(f"{n:,} {name}" for name, n in removed.items())
    print(f"{'Would delete' if dry_run else 'Deleted'} {counted}.")


@db.command()
@with_settings(*DATABASE, *MODEL)
def upgrade(settings: "Settings") -> None:
    """Create the tables, or bring them up to this release's version."""
    from broker.service.connect import database_url
    from broker.store import migrate
    from broker.store.database import Database

    with closing(Database(database_url(settings))) as database:
        before = migrate.upgrade(database)
        is_unfinished = bool(migrate.to_revise(database, 1))
    change = "was already at" if before == migrate.HEAD else "is now at"
    print(f"The database {change} version {migrate.HEAD}.")
    if is_unfinished:
        from broker.service.notifier import notifying
        from broker.service.pipeline import Pipeline
        from broker.service.revise import finish_upgrade

        with closing((pipeline := Pipeline(settings)).database), notifying(settings):
            pipeline.prepare()
            count = finish_upgrade(pipeline)
        print(f"Answered {count:,} ids again, which are near another id or had a wrong date.")


db.command()(backups.backup)
db.command()(backups.restore)


@dead_letters.command("list")
@with_settings(*DATABASE)
def list_letters(
    settings: "Settings", limit: Annotated[int, Option(min=1, max=10**6)] = 50
) -> None:
    """List the newest, each with its cause."""
    import pandas as pd

    from broker.service.connect import open_database
    from broker.store import dead_letters as letters

    with closing(open_database(settings)) as database, database.reading() as connection:
        rows = letters.newest(connection, limit)
    rows = [row | {"received_at": row["received_at"].isoformat(timespec="seconds")} for row in rows]
    print_table(pd.DataFrame(rows), "There are no dead letters.")


@dead_letters.command()
@with_settings(*DATABASE, *KAFKA, *SCHEMAS, *MODEL)
def retry(
    settings: "Settings", ids: Annotated[list[str] | None, Argument(help="Default: all.")] = None
) -> None:
    """Put them through the pipeline again, as after adding a schema."""
    from collections import Counter

    from broker.service import revise
    from broker.store import dead_letters as letters

    with publishing(settings) as p:
        with p.database.reading() as connection:
            ids = ids or letters.ids(connection)
        causes = Counter(revise.retry(p, i) for i in ids)
    print(f"Recovered {causes.pop(None, 0):,} of {len(ids):,}.")
    for cause, count in causes.most_common(10):
        print(f"{count:,} remain: {cause}")
    raise Exit(int(bool(causes)))
