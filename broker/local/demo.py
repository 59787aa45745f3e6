"""The demo: PLAsTiCC objects that no model has seen, through real Kafka and Postgres."""

import os
import secrets
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from broker.alerts.replay import Packet, Replay
from broker.base.errors import FluxbrokerError
from broker.classifier.classes import default_tree
from broker.classifier.model import Model
from broker.local import services
from broker.objects.selection import Selection
from broker.observing.night import Night
from broker.observing.plan import Plan
from broker.observing.sites import find_site
from broker.observing.targets import plan_night
from broker.photometry.times import datetime_from_mjd
from broker.plots import style
from broker.plots.objects import draw_object
from broker.plots.scores import draw_confusion
from broker.service.client import Client
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.stream.consume import stream_worker
from broker.stream.produce import PARTITIONS, produce
from broker.stream.tail import tail
from broker.tables.grouping import CurveReader
from broker.tables.metadata import read_contexts
from broker.training.data.download import plasticc_sample
from broker.training.data.truth import in_test_split, read_truth

SERVED_SPEED = 4 * 86_400.0  # PLAsTiCC's three years in under five minutes
PATIENCE_SECONDS = 120.0
SITE, SHOWN_TARGETS = "paranal", 10
USER = "demo"


def run_demo(
    n_objects: int, plot: Path, model: str | None, show: Callable[[Plan, int], None], *, serve: bool
) -> None:
    """`show` prints that many of a night's targets."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too stops the services
    lightcurves, metadata = plasticc_sample()
    labels = read_truth(metadata)["label"]
    chosen = set(
        labels[list(map(in_test_split, labels.index))]
        .sample(frac=1, random_state=0)
        .index[:n_objects]
    )
    print("Loading the model; the first run also compiles the Gaussian process.", flush=True)
    Model(model or "lsst")
    curves = ((name, curve) for name, curve in CurveReader([lightcurves]) if name in chosen)
    with Replay(curves, read_contexts(metadata)) as replay:
        packets = list(replay)

    print("Starting Postgres and Kafka on loopback.", flush=True)
    with ExitStack() as stack:
        own = stack.enter_context(services.running(services.demo_folder(), afresh=True))
        settings = Settings(**own.addresses, model=model)
        invitation = _stream(settings, packets, stack if serve else None)
        with Client(settings) as client:
            _check_nothing_is_missing(client, settings, len(packets))
            example = _report(client, labels, plot)
            plan = _last_night(client, packets[-1].mjd)
        print(f"\nWhat to observe from {SITE} as the replay ends. {plan.summary()}")
        show(plan, SHOWN_TARGETS)
        on_path = shutil.which("fluxbroker") or sys.argv[0].endswith(".py")
        command = "fluxbroker" if on_path else os.path.relpath(sys.argv[0])
        print(
            f"\nThe results stay until the next demo. Try:\n"
            f"  {command} query --demo --class Ia --min-probability 0.9\n"
            f"  {command} tonight --demo --site {SITE} --date {plan.night.evening} --plot up.png\n"
            f"  {command} show --demo {example}\n"
            f"  {command} tail --demo\n"
            f"  {command} serve --demo",
            flush=True,
        )
        if serve:
            print(
                f"\nThe replay is over. The page stays up until Ctrl-C.\n{invitation}", flush=True
            )
            try:
                threading.Event().wait()
            except KeyboardInterrupt:
                print()
    print("\nStopped Postgres and Kafka.")


@contextmanager
def _web_page(settings: Settings) -> Iterator[str]:
    """Gives the words that say how to log in."""
    from broker.web.app import serving_on_loopback

    with Client(settings) as client, serving_on_loopback(client) as address:
        client.accounts.add(USER, password := secrets.token_hex(8))
        invitation = (
            f"Try scanning at http://{address}/scan?sort=best\n"
            f"  Name:     {USER}\n"
            f"  Password: {password}"
        )
        print(f"Watch it fill at http://{address}\n{invitation}", flush=True)
        yield invitation


def _stream(settings: Settings, packets: list[Packet], page_stack: ExitStack | None) -> str:
    """With a stack, the page is served too, and this returns how to log in to it."""
    cluster, topic, stop = Cluster.of(settings), settings.topics[0], threading.Event()
    cluster.create_topics([topic], PARTITIONS)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with stream_worker(settings) as (worker, _), ThreadPoolExecutor(1) as pool:
        invitation = "" if page_stack is None else page_stack.enter_context(_web_page(settings))
        speed = None if page_stack is None else SERVED_SPEED
        sending = pool.submit(produce, cluster, topic, packets, speed, stop=stop)
        try:
            with Progress(*columns, console=Console(stderr=True)) as progress:
                task, heard = (
                    progress.add_task("Classifying alerts", total=len(packets)),
                    time.monotonic(),
                )
                while worker.tally.messages < len(packets):
                    if worker.step():
                        heard = time.monotonic()
                    elif (
                        sending.done()
                        and sending.result()
                        and time.monotonic() > heard + PATIENCE_SECONDS
                    ):
                        break
                    progress.update(task, completed=worker.tally.messages)
        finally:
            stop.set()
    return invitation


def _check_nothing_is_missing(client: Client, settings: Settings, n_alerts: int) -> None:
    stored = client.overview().alerts.get("answered", 0)
    published = len({seen.value for seen in tail(Cluster.of(settings), settings.output_topic)})
    print(
        f"{n_alerts:,} alerts sent, {stored:,} answers in Postgres, "
        f"{published:,} on the output topic."
    )
    if stored != n_alerts or published < stored:
        raise FluxbrokerError("some alerts are missing")


def _report(client: Client, labels: pd.Series, plot: Path) -> str:
    """Print the accuracy, save the plot, and return the id of the object in it."""
    stored = client.objects().join(labels, on="object_id")
    judged = stored[stored["top_class"].notna()].assign(
        right=lambda f: f["top_class"] == f["label"]
    )
    print(f"\nLast answers against the truth ({len(judged)} classified of {len(stored)}):")
    classes = default_tree().class_names
    for name in classes:
        if len(own := judged["right"][judged["label"] == name]):
            print(f"  {name:8} {own.sum():4} of {len(own):4} right  {own.mean():4.0%}")
    if len(judged):
        print(f"  Accuracy {judged['right'].mean():.1%}")

    example = _example(client, stored)
    figure = style.new_figure(13, 6.6)
    grid = figure.add_gridspec(1, 2, width_ratios=[1.45, 1])
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    shown = client.look_up(example)
    draw_object(left, shown.curve, shown.history)
    left.suptitle(f"PLAsTiCC object {example}, truly {labels[example]}, as its alerts arrived")
    counts = pd.crosstab(judged["label"], judged["top_class"]).reindex(
        index=classes, columns=classes
    )
    if len(judged):
        draw_confusion(
            right.subplots(), np.nan_to_num(counts.to_numpy(dtype=float)).astype(int), classes
        )
    right.suptitle(f"Last answers for {len(judged)} unseen objects")
    style.save(figure, plot)
    print(f"Plot: {plot}")
    return example


def _last_night(client: Client, last_mjd: float) -> Plan:
    night = Night.at(find_site(SITE, {}), datetime_from_mjd(last_mjd + 0.5))
    return plan_night(client, night, Selection())


def _example(client: Client, stored: pd.DataFrame) -> str:
    """A well-sampled supernova that was seen to rise, whether or not the model got it right."""
    is_other = ~stored["label"].isin(default_tree().supernova_classes)
    ranked = stored.assign(other=is_other, off=(stored["n_detections"] - 45).abs())
    names: list[str] = ranked.sort_values(["other", "off", "object_id"])["object_id"].tolist()

    def rises(name: str) -> bool:
        seen = client.look_up(name).curve.detections()
        return bool(12 < seen.mjd[seen.flux_njy.argmax()] - seen.mjd[0] < 40)

    return next(filter(rises, names[:20]), names[0])
