"""Commands that run their own Postgres and Kafka."""

import sys
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broker.cli.options import check_output
from broker.cli.tonight import print_targets


def demo(
    objects: Annotated[int, Option(min=1, help="How many of PLAsTiCC's test objects.")] = 400,
    output: Annotated[Path, Option("--output", "-o", help="The plot.")] = Path(
        "fluxbroker-demo.png"
    ),
    model: Annotated[str | None, Option(help="Default: lsst.")] = None,
    serve: Annotated[
        bool, Option("--serve", help="Replay slowly, with the web page up until Ctrl-C.")
    ] = False,
) -> None:
    """Run the whole broker on PLAsTiCC, with its own Postgres and Kafka."""
    from broker.local.demo import run_demo

    check_output(output)
    run_demo(objects, output, model, print_targets, serve=serve)


def local(
    folder: Annotated[Path | None, Argument(help="Where the data stays between runs.")] = None,
) -> None:
    """Run a private Postgres and Kafka on this machine, until Ctrl-C."""
    from broker.base.signals import stopping_on_signals
    from broker.local import services, settings_file

    folder, stop = (folder or services.home() / "local").resolve(), threading.Event()
    with stopping_on_signals(stop.set), services.running(folder, shared=False) as own:
        file, url = folder / services.SETTINGS_FILE, own.addresses["database_url"]
        settings_file.add_addresses(file, own.addresses)
        if not settings_file.mentions(file, url):
            print(f"warning: {file} names another database. This one is {url}", file=sys.stderr)
        print(f"Running. In another terminal:\n  export FLUXBROKER_CONFIG={file}", flush=True)
        own.keep_running(stop)
