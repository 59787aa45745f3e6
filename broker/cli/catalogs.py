"""The catalogues that positions are matched with."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Context, Option, Typer

from broker.base.errors import FluxbrokerError
from broker.cli.options import DATABASE, print_table, progress_bar, with_settings

if TYPE_CHECKING:
    from broker.context.library import Copy
    from broker.service.settings import Settings
    from broker.store.database import Database

T = TypeVar("T")

app = Typer()

_ROLE_NAMES = {"HOST": "galaxies", "STAR": "stars", "AGN": "AGN", "TNS": "transients"}
_LEFT_OUT = {
    "galaxies": "they lack a position or a usable redshift, or are groups, knots or no galaxies",
    "stars": "they lack a position, or their type doesn't rule out a supernova",
    "agn": "they lack a position, or their type doesn't rule out a supernova",
    "tns": "they lack a position",
}


def _column(what: str) -> Any:
    return Option(help=f"The column of {what}.", metavar="NAME", rich_help_panel="Other columns")


@app.callback(invoke_without_command=True)
def catalogs(context: Context) -> None:
    """List the catalogues of hosts, stars, AGN and TNS names, or add your own."""
    if context.invoked_subcommand is None:
        list_catalogs()


@app.command("list")
def list_catalogs() -> None:
    """List them, in order of precedence."""
    import pandas as pd

    from broker.context import library, own

    own.rescue_from_cache()
    copies = library.copies()
    rows = [
        {
            "name": copy.name,
            "version": copy.catalog and copy.catalog.version,
            "entries": _entries(copy),
            "whose": "default" if copy.is_default else "yours",
            "from": copy.catalog and copy.catalog.origin,
        }
        for copy in copies
    ]
    print_table(pd.DataFrame(rows), "There are no catalogues.")
    if not all(copy.is_default for copy in copies):
        print(f"Yours are kept in {own.home()}.")
    for copy in copies:
        if copy.damage:
            remedy = (
                "`fluxbroker catalogs fetch` fetches it again"
                if copy.is_default
                else f"Add it again, or run `fluxbroker catalogs remove {copy.name}`"
            )
            print(f"{copy.name} is damaged ({copy.damage}). {remedy}.")
    if not library.defaults_are_on():
        print(f"The defaults are turned off, by {library.DEFAULTS_SWITCH}.")
    elif missing := ", ".join(library.missing_defaults()):
        print(f"Not here yet: {missing}.")
        print("The defaults come when first needed, or with `fluxbroker catalogs fetch`.")


def _entries(copy: "Copy") -> str:
    if copy.catalog is None:
        return "damaged"
    counts = copy.catalog.counts.items()
    return ", ".join(f"{count:,} {_ROLE_NAMES[role.name]}" for role, count in counts)


def _at_site(settings: "Settings", change: Callable[["Database"], T]) -> T | None:
    """None without a database, or with one that can't be used: these commands need none."""
    if settings.database_url is None:
        return None
    from broker.service.connect import open_database

    try:
        with closing(open_database(settings)) as database:
            return change(database)
    except FluxbrokerError as error:
        print(f"The site's record of its catalogues is unchanged: {error}.")
        return None


@app.command()
@with_settings(*DATABASE)
def fetch(settings: "Settings") -> None:
    """Fetch the default catalogues now, unless they are here and whole."""
    from broker.context import library
    from broker.service.catalogs import restore_defaults

    try:
        library.fetch_default_catalogs()
    finally:  # some may have come, though others failed
        list_catalogs()
    if names := _at_site(settings, restore_defaults):
        print(f"The site uses {', '.join(names)} again.")


@app.command()
def add(
    file: Annotated[Path, Argument(help="A table of up to 30 million rows.")],
    name: Annotated[
        str | None, Option(help="It replaces one of the same name. Default: by the file.")
    ] = None,
    kind: Annotated[
        Literal["galaxies", "stars", "agn", "tns"] | None,
        Option(case_sensitive=False, help="What it lists, unless it is a well-known one."),
    ] = None,
    ra_column: Annotated[str | None, _column("right ascensions")] = None,
    dec_column: Annotated[str | None, _column("declinations")] = None,
    redshift_column: Annotated[str | None, _column("galaxies' redshifts")] = None,
    name_column: Annotated[str | None, _column("the entries' names")] = None,
    type_column: Annotated[str | None, _column("the entries' types")] = None,
    magnitude_column: Annotated[
        str | None, _column("galaxies' optical magnitudes, which tell the large ones")
    ] = None,
) -> None:
    """Add your own, such as NED-LVS, Milliquas, GLADE+ or TNS's CSV."""
    import re

    from broker.context import own
    from broker.context.indexing import write_catalog
    from broker.tables.catalogs import CatalogFile

    given = {"ra": ra_column, "dec": dec_column, "redshift": redshift_column}
    given |= {"name": name_column, "type": type_column, "magnitude": magnitude_column}
    columns = {key: column for key, column in given.items() if column}
    with progress_bar("Indexing") as update:
        table = CatalogFile(file, kind, columns, lambda fraction: update(fraction, 1))
        stem = re.sub(r"[^\w+-]+", "_", file.name.partition(".")[0], flags=re.ASCII)[:40]
        name = name or table.layout.name or stem
        with own.adding(name) as folder:
            n_kept, n_read = write_catalog(folder, name, file.name, table)
    print(f"Added {name}, as a catalogue of {table.layout.kind}: {n_kept:,} entries.")
    if n_kept < n_read:
        print(f"Left out {n_read - n_kept:,} rows: {_LEFT_OUT[table.layout.kind]}.")
    if own.home() == own.in_cache():
        print("It is kept in FLUXBROKER_CACHE. If that may be cleared, set FLUXBROKER_HOME too.")
    print("`fluxbroker reclassify` matches the objects that are already stored.")


@app.command()
@with_settings(*DATABASE)
def remove(settings: "Settings", name: Annotated[str, Argument(help="Its name.")]) -> None:
    """Remove one of your own from this machine, and any from the site's database if one is set."""
    from broker.context import library, own
    from broker.service.catalogs import remove_from_site

    was_here = own.remove(name)
    was_at_site = _at_site(settings, lambda database: remove_from_site(database, name, was_here))
    if not (was_here or was_at_site):
        names = ", ".join(map(own.name_of, own.folders())) or "none"
        raise FluxbrokerError(
            f"you have added no catalogue {name!r}; yours are: {names}. "
            f"{library.DEFAULTS_SWITCH}=off turns the defaults off, and "
            "`fluxbroker catalogs fetch` replaces a damaged one"
        )
    places = ["this machine"] * was_here + ["the site"] * bool(was_at_site)
    print(
        f"Removed {name} from {' and '.join(places)}. "
        "Stored objects keep its matches until they are answered again."
    )
