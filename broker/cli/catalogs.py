"""The catalogues that positions are matched with."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

from broker.cli.options import print_table, progress_bar

app = Typer()

_ROLE_NAMES = {"HOST": "galaxies", "STAR": "stars", "AGN": "AGN", "TNS": "transients"}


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

    from broker.context import library

    own, defaults = library.own_catalogs(), library.default_catalogs()
    rows = [
        {
            "name": catalog.name,
            "entries": ", ".join(
                f"{count:,} {_ROLE_NAMES[role.name]}" for role, count in catalog.counts.items()
            ),
            "whose": "yours" if catalog in own else "default",
            "from": catalog.origin,
        }
        for catalog in (*own, *defaults)
    ]
    print_table(pd.DataFrame(rows), "There are no catalogues.")
    if not library.defaults_are_on():
        print(f"The defaults are turned off, by {library.DEFAULTS_SWITCH}.")
    elif not defaults:
        print("The defaults come when first needed, or with `fluxbroker catalogs fetch`.")


@app.command()
def fetch() -> None:
    """Fetch the default catalogues now, unless they are here."""
    from broker.context import library

    library.fetch_default_catalogs()
    list_catalogs()


@app.command()
def add(
    file: Annotated[Path, Argument(help="CSV, Parquet or FITS, of up to 30 million rows.")],
    name: Annotated[
        str | None, Option(help="It replaces one of the same name. Default: by the file.")
    ] = None,
    kind: Annotated[
        Literal["galaxies", "stars", "agn", "tns"] | None,
        Option(case_sensitive=False, help="What it lists. Default: by its columns."),
    ] = None,
    ra_column: Annotated[str | None, _column("right ascensions")] = None,
    dec_column: Annotated[str | None, _column("declinations")] = None,
    redshift_column: Annotated[str | None, _column("galaxies' redshifts")] = None,
    name_column: Annotated[str | None, _column("the entries' names")] = None,
    type_column: Annotated[str | None, _column("the entries' types")] = None,
) -> None:
    """Add your own, such as NED-LVS, Milliquas, GLADE+ or TNS's CSV."""
    import re

    from broker.context import library
    from broker.context.indexing import write_catalog
    from broker.tables.catalogs import CatalogFile

    given = {"ra": ra_column, "dec": dec_column, "redshift": redshift_column}
    given |= {"name": name_column, "type": type_column}
    columns = {key: column for key, column in given.items() if column}
    with progress_bar("Indexing") as update:
        table = CatalogFile(file, kind, columns, lambda fraction: update(fraction, 1))
        stem = re.sub(r"[^\w+-]+", "_", file.name.partition(".")[0], flags=re.ASCII)[:40]
        name = name or table.layout.name or stem
        with library.adding(name) as folder:
            n_kept, n_read = write_catalog(folder, name, file.name, table)
    print(f"Added {name}, as a catalogue of {table.layout.kind}: {n_kept:,} entries.")
    if n_kept < n_read:
        print(
            f"Left out {n_read - n_kept:,} rows, which lack a position or a galaxy's redshift, "
            "or whose type doesn't rule out a supernova."
        )
    print("`fluxbroker reclassify` matches the objects that are already stored.")


@app.command()
def remove(name: Annotated[str, Argument(help="One that you added.")]) -> None:
    """Remove one of your own."""
    from broker.context import library

    library.remove_catalog(name)
    print(f"Removed {name}. Stored objects keep its matches until they are answered again.")
