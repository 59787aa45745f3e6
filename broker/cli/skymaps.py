"""Commands for the sky maps that a site keeps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from broker.cli.options import DATABASE, print_table, with_settings
from broker.objects.map_choice import MAP_FIELDS, USUAL_LEVEL, event_mjd_of

if TYPE_CHECKING:
    from broker.service.settings import Settings

app = Typer(help="Sky maps of gravitational waves and other events.", no_args_is_help=True)


@app.command("list")
@with_settings(*DATABASE)
def list_maps(settings: "Settings") -> None:
    """List the stored maps, with the latest event first."""
    import pandas as pd

    from broker.service.client import Client
    from broker.service.skymaps import LIST_COLUMNS

    with Client(settings) as client:
        frame = pd.DataFrame(client.skymaps.listed(None), columns=LIST_COLUMNS)
    digits = {"event_mjd": 4, "square_degrees": 1, "distance_mpc": 0, "distance_err_mpc": 0}
    print_table(frame, "No map is stored.", **digits)


@app.command()
@with_settings(*DATABASE)
def add(
    settings: "Settings",
    file: Annotated[Path, Argument(help="A flat or multi-order HEALPix map, in FITS.")],
    name: Annotated[str | None, Option(help="Default: the file's, up to its first dot.")] = None,
    event_time: Annotated[str | None, Option(help=MAP_FIELDS["event_time"].help)] = None,
    replace: Annotated[
        bool, Option("--replace", help="Even if that name is another event's.")
    ] = False,
) -> None:
    """Store a map, for the web page and for filters. It replaces the same event's earlier one."""
    from broker.service.client import Client
    from broker.service.notifier import delivering_for_people
    from broker.service.skymaps import name_for
    from broker.tables.skymaps import read_map

    name, event_mjd = name or name_for(file.name), event_mjd_of(event_time)
    with Client(settings) as client, delivering_for_people(settings):
        event = client.skymaps.add(name, read_map(file), event_mjd, replace=replace)
    print(f"Stored {event.in_words(USUAL_LEVEL)}")


@app.command()
@with_settings(*DATABASE)
def remove(settings: "Settings", name: str) -> None:
    """End the search of a stored map. Only a newer notice, or `add`, brings it back."""
    from broker.service.client import Client

    with Client(settings) as client:
        client.skymaps.remove(name)
    print(f"Removed {name}.")


@app.command()
@with_settings(*DATABASE, "log_json")
def follow(
    settings: "Settings",
    files: Annotated[
        list[Path] | None, Argument(help="Read these saved notices, and not Kafka.")
    ] = None,
    mocks: Annotated[bool, Option("--mocks", help="Keep mock and test events too.")] = False,
    until_idle: Annotated[bool, Option("--until-idle", help="Stop once all is read.")] = False,
) -> None:
    """Follow GCN's gravitational-wave notices, and tell people what matches their maps."""
    from broker.base import logs
    from broker.stream import gcn

    logs.configure(as_json=settings.log_json)
    if files:
        gcn.follow_files(settings, files, mocks=mocks)
    else:
        gcn.follow(settings, mocks=mocks, until_idle=until_idle)
