"""The `fluxbroker` command. Commands import what they need when they run, so help is instant."""

import atexit
import gc
import io
import os
import sys
import traceback
import warnings
from typing import Annotated

import typer

from broker.base.errors import FluxbrokerError
from broker.base.logs import configure, mask
from broker.base.release import RELEASE
from broker.base.signals import ending_quietly
from broker.cli import (
    accounts,
    bench,
    catalogs,
    demo,
    explore,
    follow_up,
    links,
    manage,
    marks,
    notices,
    offline,
    own_labels,
    packets,
    refused,
    replay,
    skymaps,
    status,
    stream,
    studies,
    tonight,
    training,
)

app = typer.Typer(
    help="Real-time supernova classification for survey alert streams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS = {
    "Try it": (demo.demo, demo.local),
    "Files": (offline.classify, offline.convert, packets.inspect),
    "For a paper": (studies.sample, studies.explain),
    "The stream": (stream.consume, replay.replay, stream.tail, status.status),
    "Stored objects": (explore.query, explore.show, explore.spectrum, explore.serve),
    "Follow-up": (
        tonight.tonight,
        marks.mark,
        marks.marks,
        marks.unmark,
        follow_up.add,
        follow_up.added,
        follow_up.remove,
        links.join,
        links.part,
    ),
    "Upkeep": (manage.reclassify, manage.prune),
    "Models": (
        own_labels.score,
        training.transfer,
        training.evaluate,
        training.train,
        studies.references,
        training.reproduce,
    ),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
for _name, _group in (
    ("catalogs", catalogs.app),
    ("db", manage.db),
    ("dead-letters", manage.dead_letters),
    ("refused", refused.app),
    ("notices", notices.app),
    ("users", accounts.users),
    ("tokens", accounts.tokens),
    ("bench", bench.app),
):
    app.add_typer(_group, name=_name, rich_help_panel="Upkeep")
app.add_typer(skymaps.app, name="skymaps", rich_help_panel="Follow-up")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(RELEASE)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """The options that come before a command."""


def _fail(text: str) -> None:
    print(mask(text), file=sys.stderr)
    sys.exit(1)


def main() -> None:
    # The matrices are tiny: more threads would only spin, and slow the other workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching the libraries' objects for cycles would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    configure()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        with ending_quietly():
            app(prog_name="fluxbroker")
    except FluxbrokerError as error:
        _fail(f"error: {error}")
    except OSError as error:
        _fail(f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
    except Exception:  # noqa: BLE001  # a fault of ours: show it whole, but without secrets
        _fail(traceback.format_exc())
