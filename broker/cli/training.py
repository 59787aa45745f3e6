"""Commands that make and judge models."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from broker.base.errors import FluxbrokerError
from broker.base.extras import require_training
from broker.cli.offline import LightCurves
from broker.cli.options import DATABASE, FluxUnit, check_output, cores, with_settings
from broker.cli.own_labels import TypesFrom, stored_labels

if TYPE_CHECKING:
    from broker.service.settings import Settings

MOST_SHORTENING = 100


def _check_factors(factors: tuple[float, float]) -> tuple[float, float]:
    if not all(1 <= factor <= MOST_SHORTENING for factor in factors):
        raise BadParameter(f"each factor must be from 1 to {MOST_SHORTENING}")
    return factors


Labels = Annotated[Path, Argument(help="A table of object_id, label and, if known, redshift.")]
Data = Annotated[Path, Option(help="The folder of real light curves; see docs/training.md.")]
Runs = Annotated[Path, Option(help="Finished steps are kept here, and a rerun resumes from them.")]
Seed = Annotated[int, Option(min=0, max=10**6)]
Scale = Annotated[float, Option(min=0.0001, max=100, help="Multiplies the examples and steps.")]
Workers = Annotated[int | None, Option(min=1, help="For drawing examples. Default: all cores.")]

Shorten = Annotated[
    tuple[float, float],
    Option(
        metavar="CATALOG PLASTICC",
        callback=_check_factors,
        help="Divide the paper's steps on each set by these, and multiply its rates by them.",
    ),
]

SHIPPED = ("catalog", "paper", "lsst", "ztf", "forecast")


def _for_the_card(words: str, seed: int, scale: float) -> str:
    """The command that repeats a run. Paths are left as placeholders, since models are shared."""
    return f"fluxbroker {words} --seed {seed}" + (f" --scale {scale:g}" if scale != 1 else "")


def train(
    data: Data,
    names: Annotated[
        list[str] | None, Argument(help="catalog, paper, lsst, ztf or forecast. Default: all.")
    ] = None,
    output: Annotated[Path, Option(help="Each model gets a folder in this one.")] = Path(
        "runs/models"
    ),
    pages: Annotated[Path | None, Option(help="Also refresh the models' docs pages here.")] = None,
    plasticc: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="LIGHTCURVES METADATA", help="Default: fetch them."),
    ] = None,
    compare: Annotated[
        bool,
        Option("--compare", help="Also train without pretraining, and score trees."),
    ] = False,
    start: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            help="A folder of models, such as `models`. lsst and forecast go on from its weights.",
        ),
    ] = None,
    runs: Runs = Path("runs"),
    seed: Seed = 0,
    scale: Scale = 1.0,
    shorten: Shorten = (1, 1),
    workers: Workers = None,
) -> None:
    """Rebuild the shipped models from public data, and score them."""
    wanted = [name.lower() for name in names or SHIPPED]
    if unknown := set(wanted) - set(SHIPPED):
        raise FluxbrokerError(f"no shipped model {unknown.pop()!r}: there are {', '.join(SHIPPED)}")
    require_training("training")
    from broker.training.build import Build
    from broker.training.data.datasets import Datasets
    from broker.training.fit.run import Run
    from broker.training.paper.models import Shortening

    words = f"train {' '.join(wanted)} --data DATA{' --start MODELS' if start else ''}"
    words += f" --shorten {shorten[0]:g} {shorten[1]:g}" if max(shorten) > 1 else ""
    words += " --plasticc LIGHTCURVES METADATA" if plasticc else ""
    run = Run(runs, seed, workers or cores(), scale, _for_the_card(words, seed, scale))
    build = Build(Datasets(data, plasticc), run, output, pages, Shortening(*shorten), start)
    if "catalog" in wanted:
        build.catalog()
    if "paper" in wanted:
        build.paper()
    if "lsst" in wanted or "ztf" in wanted:
        build.live(compare=compare)
    if "forecast" in wanted:
        build.forecast()


def reproduce(
    data: Data,
    output: Annotated[Path, Option(help="The folder for the page and its figures.")] = Path("docs"),
    runs: Runs = Path("runs"),
    scale: Scale = 1.0,
    shorten: Shorten = (1, 1),
) -> None:
    """Rerun the paper's experiments, and write their tables and figures."""
    require_training("training")
    from broker.training.data.datasets import Datasets
    from broker.training.fit.run import Run
    from broker.training.paper.models import PaperTraining, Shortening
    from broker.training.paper.reproduction import write_page

    training = PaperTraining(Datasets(data), Run(runs, scale=scale), Shortening(*shorten))
    print(f"Wrote {write_page(training, output)}")


@with_settings(*DATABASE)
def transfer(
    settings: "Settings",
    output: Annotated[Path, Option(help="The folder for the new model.")],
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[LIGHTCURVES... LABELS]",
            help="Files or folders of light curves, and last a table of object_id and label.",
        ),
    ] = None,
    from_database: Annotated[
        bool, Option("--from-database", help="Take the stored objects that have a type.")
    ] = False,
    types_from: TypesFrom = None,
    flux_unit: FluxUnit = None,
    seed: Seed = 0,
    scale: Scale = 1.0,
    workers: Workers = None,
) -> None:
    """Transfer the lsst model to your own labelled light curves."""
    if (files or flux_unit) if from_database else (len(files or ()) < 2 or types_from):
        raise FluxbrokerError(
            "give either light curves and their labels, with --flux-unit if they need it, "
            "or --from-database, with --types-from if you wish"
        )
    from broker.classifier.model import Model
    from broker.training import transfer as transferring
    from broker.training.data.labelled import read_labelled
    from broker.training.score import evaluation, report

    if files:
        objects = read_labelled(files[:-1], files[-1], flux_unit)
    else:
        objects = stored_labels(settings, types_from)
    parts = transferring.split(objects, seed)
    words = "transfer LIGHTCURVES LABELS" if files else "transfer --from-database"
    words += f" --types-from {types_from}" if types_from else ""
    words += f" --flux-unit {flux_unit}" if flux_unit else ""
    command = _for_the_card(f"{words} --output FOLDER", seed, scale)
    transferring.transfer(parts, output, seed, workers or cores(), scale, command)
    model = Model(output)
    scores = evaluation.evaluate(model, parts.test)
    model.card.model_copy(update={"scores": scores}).write(output)
    report.plot(scores, output / "scores.png")
    print(f"On {len(parts.test):,} objects that were held out:\n\n{report.table(scores)}")
    print(f"\nPlot: {output / 'scores.png'}\nUse it with --model {output}")


def evaluate(
    lightcurves: LightCurves,
    labels: Labels,
    flux_unit: FluxUnit = None,
    model: Annotated[str | None, Option(help="A name or a folder. Default: by the depth.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="The plot.")] = Path("scores.png"),
    as_json: Annotated[bool, Option("--json", help="Print all scores as JSON.")] = False,
) -> None:
    """Print and plot a model's scores on labelled light curves, which it should not have seen."""
    from collections import Counter

    from broker.classifier.choice import Classifier
    from broker.training.data.labelled import read_labelled
    from broker.training.score import evaluation, report

    check_output(output, *lightcurves, labels)
    classifier = Classifier(model, forecasts=False)
    objects = read_labelled(lightcurves, labels, flux_unit)
    chosen = Counter(classifier.model_for(item.curve) for item in objects).most_common(1)[0][0]
    scores = evaluation.evaluate(chosen, objects)
    report.plot(scores, output)
    text = f"Model {chosen.card.name}\n\n{report.table(scores)}\n\nPlot: {output}"
    print(json.dumps(scores) if as_json else text)
