"""The flags that stand for settings, and what else commands share."""

import functools
import inspect
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import probability_text
from broker.objects.conditions import Comparison, Condition
from broker.objects.map_choice import MAP_FIELDS, with_own_file
from broker.objects.selection import Selection

if TYPE_CHECKING:
    import pandas as pd

    from broker.service.settings import Settings

Command = Callable[..., None]
Metadata = Annotated[
    Path | None, Option(help="A table with positions, redshifts or other context.")
]
FluxUnit = Annotated[
    str | None,
    Option(
        metavar="UNIT",
        help="For tables that state none: nJy, uJy, mJy, Jy, or a zero point, as in zp=27.5.",
    ),
]


def _setting(kind: Any, text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[
        kind | None, Option(*names, help=text, metavar=metavar, rich_help_panel="Settings")
    ]


_FLAGS = {
    "config": _setting(Path, "A TOML file of settings.", "--config", "-c", metavar="FILE"),
    "demo": _setting(bool, "Use what the demo stored.", "--demo"),
    "database_url": _setting(
        str, "Postgres; FLUXBROKER_DATABASE_URL keeps it out of `ps`.", metavar="URL"
    ),
    "kafka": _setting(str, "Kafka's bootstrap servers.", metavar="HOST:PORT"),
    "kafka_options": _setting(
        list[str], "A librdkafka option.", "--kafka-option", "-X", metavar="NAME=VALUE"
    ),
    "output_kafka": _setting(str, "Another cluster, for the output.", metavar="HOST:PORT"),
    "topics": _setting(list[str], "An input topic, or a ^pattern. Default: alerts.", "--topic"),
    "output_topic": _setting(str, "Default: classifications."),
    "dead_letter_topic": _setting(str, "Default: dead-letters."),
    "output_format": _setting(str, "fluxbroker, registry, json or elasticc."),
    "group": _setting(str, "The consumer group. Default: fluxbroker."),
    "start": _setting(str, "Where a new group starts: beginning, end or a date."),
    "schemas": _setting(Path, "A folder of Rubin's or ELAsTiCC's .avsc files.", metavar="DIR"),
    "schema_registry": _setting(str, "A Confluent-style registry.", metavar="URL"),
    "model": _setting(str, "lsst, ztf, paper, catalog or a folder. Default: by the depth."),
    "engine": _setting(str, "The GP: compiled or gpflow."),
    "prior": _setting(str, "Your own mix of classes.", metavar="Ia=5,II=3,…"),
    "batch_size": _setting(int, "The most messages in a batch. Default: 500."),
    "metrics_port": _setting(int, "Serve /metrics, /healthz and /readyz here."),
    "log_json": _setting(bool, "Log as JSON.", "--log-json"),
}
DATABASE = ("demo", "database_url")
KAFKA = ("demo", "kafka", "kafka_options")
SCHEMAS = ("schemas", "schema_registry")
MODEL = ("model", "engine", "prior")


def with_settings(*names: str, demo_needs_kafka: bool = False) -> Callable[[Command], Command]:
    """Give a command these flags, and pass it the settings as its first argument."""
    flags = list(dict.fromkeys(("config", *names)))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            from broker.service.settings import Settings

            chosen = {name: given.pop(name) for name in flags}
            if pairs := chosen.pop("kafka_options", None):
                if not all("=" in pair for pair in pairs):
                    raise FluxbrokerError("--kafka-option takes NAME=VALUE")
                chosen["kafka_options"] = dict(pair.split("=", 1) for pair in pairs)
            with ExitStack() as stack:
                if chosen.pop("demo", None):
                    services = _demo_services("database_url" in flags, demo_needs_kafka)
                    chosen |= stack.enter_context(services)
                command(Settings.load(chosen.pop("config"), **chosen), **given)

        return _with_parameters(run, command, {name: _FLAGS[name] for name in flags}, "settings")

    return decorate


def with_conditions(command: Command) -> Command:
    """Give a command a flag for each condition, and pass it the `selection` that they make."""
    flags = {
        name: _condition(_type_of(rule), rule.flag, rule.help)
        for name, rule in Selection.conditions().items()
    }
    flags["position"] = _condition(str, "--near", "A position, as you would paste it.", "'RA DEC'")
    flags["radius_arcsec"] = _condition(str, "--radius", "Around it. Default: 2.", "ARCSEC")
    flags["cone"] = _condition(
        tuple[str, str, str], "--cone", "Degrees or sexagesimal, and a radius.", "RA DEC ARCSEC"
    )
    flags["as_of"] = _condition(str, "--as-of", "Count ages to this date or MJD, or `now`.", "TIME")
    for name, field in MAP_FIELDS.items():
        text = (
            f"A FITS file, or a {field.help.removeprefix('A ')}" if name == "skymap" else field.help
        )
        flags[name] = _condition(str, "--" + name.replace("_", "-"), text)
    flags["rule"] = _condition(str, "--filter", "A filter from the settings, instead.", "NAME")

    @functools.wraps(command)
    def run(settings: "Settings", **given: Any) -> None:
        chosen = {name: given.pop(name) for name in flags}
        if cone := chosen.pop("cone"):
            chosen |= {"ra": cone[0].rstrip(","), "dec": cone[1], "radius_arcsec": cone[2]}
        rule, selection = chosen.pop("rule"), Selection.of(**with_own_file(chosen))
        if rule is not None:
            selection = _filter_instead(settings, rule, selection)
        command(settings, selection=selection, **given)

    return _with_parameters(run, command, flags, "selection")


def _type_of(rule: Condition) -> Any:
    if rule.is_switch:
        return bool
    return list[str] if rule.comparison is Comparison.ONE_OF else str


def _filter_instead(settings: "Settings", name: str, given: Selection) -> Selection:
    if name not in settings.filters:
        known = ", ".join(settings.filters) or "none"
        raise FluxbrokerError(f"the settings have no filter {name!r}; they have {known}")
    if given.model_fields_set - {"as_of", *MAP_FIELDS}:
        raise FluxbrokerError("--filter takes the place of the other conditions: drop them")
    own_map = {key: getattr(given, key) for key in given.model_fields_set & {*MAP_FIELDS}}
    return settings.filters[name].changed(as_of=given.as_of, **own_map)


def _condition(kind: Any, flag: str, text: str, metavar: str = "VALUE") -> Any:
    return Annotated[
        kind | None, Option(flag, help=text, metavar=metavar, rich_help_panel="Conditions")
    ]


def _with_parameters(run: Command, like: Command, flags: dict[str, Any], replaced: str) -> Command:
    """Typer reads a signature: give `run` that of `like`, with flags in place of one parameter."""
    own = [p for p in inspect.signature(like).parameters.values() if p.name != replaced]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in flags.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return run


@contextmanager
def _demo_services(postgres: bool, kafka: bool) -> Iterator[dict[str, Any]]:
    from broker.local import services

    if not (services.demo_folder() / "postgres").exists():
        raise FluxbrokerError("the demo has stored nothing yet: run `fluxbroker demo` first")
    with services.running(services.demo_folder(), postgres=postgres, kafka=kafka) as addresses:
        yield services.isolated(addresses)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yields a function of what is done and the total. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # No thread of its own: `classify` forks.
    with Progress(console=Console(stderr=True), auto_refresh=False) as progress:
        task, shown = progress.add_task(label, total=None), -1

        def update(done: float, total: float | None) -> None:
            nonlocal shown
            if (step := int(200 * done / (total or 1))) != shown:
                shown = step
                progress.update(task, completed=done, total=total, refresh=True)

        yield update


def print_table(frame: "pd.DataFrame", empty: str = "None.", **digits: int) -> None:
    """Whole cells, however wide: an id cut short is another id."""
    text = frame.astype(object).where(frame.notna(), "-")
    for name in frame.columns[[kind.kind == "f" for kind in frame.dtypes]]:
        is_probability = name.startswith("p_") or name.endswith("probability")
        style = probability_text if is_probability else f"{{:.{digits.get(name, 2)}f}}".format
        text[name] = frame[name].map(style).where(frame[name].notna(), "-")
    print(text.to_string(index=False) if len(frame) else empty)


def ages_as_text(frame: "pd.DataFrame") -> list[str | None]:
    """With `>` before one that is only a lower limit."""
    ages = zip(frame["age_days"], frame["age_is_lower_limit"], strict=True)
    return [None if math.isnan(days) else ">" * is_limit + f"{days:.1f}" for days, is_limit in ages]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def check_output(path: Path, *inputs: Path | None) -> None:
    """Before the work, and not after it."""
    if not path.parent.is_dir() or path.is_dir():
        raise FluxbrokerError(f"cannot write {path}: give a file in a folder that exists")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise FluxbrokerError(f"{path} is an input: choose another name for the output")
