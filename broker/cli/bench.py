"""Benchmarks, and the fault harness. Each starts the services that it needs."""

import json
import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from broker.base.errors import FluxbrokerError
from broker.base.extras import require_lsdb

if TYPE_CHECKING:
    from broker.bench.measure import Measure

app = Typer()

Repeats = Annotated[int, Option(min=1)]
AsJson = Annotated[bool, Option("--json", help="One JSON line for each measure.")]
Page = Annotated[Path | None, Option(help="Also refresh the table in this docs page.")]
Schemas = Annotated[Path | None, Option(help="Rubin's schemas. Default: a stand-in.")]
Alerts = Annotated[int, Option(min=2_000)]
InputFolder = Annotated[
    Path | None, Option(exists=True, file_okay=False, help="Keep the input here, for next time.")
]


def _report(
    name: str, run: Callable[[], Iterable["Measure"]], as_json: bool, page: Path | None
) -> None:
    from broker.base import markdown
    from broker.bench import measure

    measures = list(run())
    where = f"\n\nMeasured on {measure.machine()}."
    text = measure.table(measures) + where
    if page:
        markdown.fill(page, name, measure.table(measures, with_targets=False) + where)
    lines = (
        json.dumps({"bench": name, **vars(m), "median": m.median, "met": m.met}) for m in measures
    )
    print("\n".join(lines) if as_json else f"{text}\n", flush=True)


@app.callback(invoke_without_command=True)
def everything(
    context: Context, repeats: Repeats = 3, as_json: AsJson = False, page: Page = None
) -> None:
    """Measure speed beside the peers. With no command, all but LSDB's run: about 20 minutes."""
    if context.invoked_subcommand is None:
        gp(repeats, as_json, page)
        decode(None, repeats, as_json, page)
        stream(20_000, True, None, repeats, as_json, page)
        commands(repeats, as_json, page)
        lists(1_000_000, repeats, as_json, page)
        pages(repeats, as_json, page)
        skymaps(1_000_000, repeats, as_json, page)
        catalogs(30_000_000, repeats, as_json, page)


@app.command()
def gp(repeats: Repeats = 3, as_json: AsJson = False, page: Page = None) -> None:
    """A fit and its heatmap, beside GPflow and george."""
    from broker.bench import gp as bench

    for peer, extra in (("gpflow", "gpflow"), ("george", "peers")):
        if not find_spec(peer):
            print(f"No comparison with {peer}: it comes with the `{extra}` extra.", file=sys.stderr)
    _report("gp", lambda: bench.run(repeats), as_json, page)


@app.command()
def decode(
    schemas: Schemas = None,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """A long Rubin packet, beside fastavro."""
    from broker.bench import decoding

    _report("decode", lambda: decoding.run(repeats, schemas), as_json, page)


@app.command()
def stream(
    alerts: Alerts = 20_000,
    full: Annotated[
        bool, Option("--full", help="Add two workers, latency and the plain design.")
    ] = False,
    schemas: Schemas = None,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """Alerts a second, time by stage and peak memory, from Kafka to Kafka."""
    from broker.bench import stream as bench

    _report("stream", lambda: bench.run(repeats, alerts, full=full, schemas=schemas), as_json, page)


@app.command()
def commands(repeats: Repeats = 3, as_json: AsJson = False, page: Page = None) -> None:
    """Start-up time, two cores against one, and ten times the input."""
    from broker.bench import commands as bench

    _report("commands", lambda: bench.run(repeats), as_json, page)


@app.command()
def lists(
    objects: Annotated[int, Option(min=10_000, help="How many to store.")] = 1_000_000,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """Lists, look-alikes and tonight's targets among a million objects, beside ten thousand."""
    from broker.bench import lists as bench

    _report("lists", lambda: bench.run(repeats, objects), as_json, page)


@app.command()
def pages(repeats: Repeats = 3, as_json: AsJson = False, page: Page = None) -> None:
    """An object's page, beside drawing its figure."""
    from broker.bench import pages as bench

    _report("pages", lambda: bench.run(repeats), as_json, page)


@app.command()
def skymaps(
    objects: Annotated[int, Option(min=1, help="How many to store.")] = 1_000_000,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """The best objects in a sky map out of a million, beside a look at every one."""
    from broker.bench import skymaps as bench

    _report("skymaps", lambda: bench.run(repeats, objects), as_json, page)


@app.command()
def catalogs(
    rows: Annotated[int, Option(min=1, help="Of the made-up catalogue.")] = 30_000_000,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """Dust and a cross-match for each alert, with a very large catalogue."""
    from broker.bench import catalogs as bench

    _report("catalogs", lambda: bench.run(repeats, rows), as_json, page)


@app.command()
def archive(
    objects: Annotated[int, Option(min=100)] = 63_000,
    folder: InputFolder = None,
    repeats: Repeats = 3,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """A HATS catalogue on one and two Dask workers, beside plain `classify`."""
    require_lsdb("This benchmark")
    from broker.bench import archive as bench

    _report("archive", lambda: bench.compare(repeats, objects, folder), as_json, page)


@app.command()
def release(
    objects: Annotated[int, Option(min=100)] = 1_000_000,
    folder: InputFolder = None,
    as_json: AsJson = False,
    page: Page = None,
) -> None:
    """The CPU time and memory for a data release in HATS. A million objects need 6 GB of disk."""
    require_lsdb("This benchmark")
    from broker.bench import archive as bench

    _report("release", lambda: bench.cost(objects, folder), as_json, page)


@app.command()
def faults(
    alerts: Alerts = 10_000,
    count: Annotated[int, Option("--faults", min=1)] = 16,
    seed: int = 0,
    page: Page = None,
) -> None:
    """Break workers, Kafka and Postgres in mid-stream, and check that nothing is lost."""
    from broker.base import markdown
    from broker.bench import faults as harness

    report = harness.run(alerts, count, seed)
    text = markdown.table(
        ["", f"Seed {seed}"], ((name, f"{n:,}") for name, n in report.figures.items())
    )
    print(text)
    if report.broken:
        raise FluxbrokerError("broken promises:\n  " + "\n  ".join(report.broken))
    print("\nEvery promise was kept.")
    if page:
        markdown.fill(page, "faults", text)
