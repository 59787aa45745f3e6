"""Commands that lead from answers to a paper."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from broker.base.errors import FluxbrokerError
from broker.cli.options import (
    DATABASE,
    FluxUnit,
    Metadata,
    check_output,
    cores,
    print_table,
    progress_bar,
    with_settings,
)
from broker.objects.selection import Selection

if TYPE_CHECKING:
    from broker.service.settings import Settings
    from broker.studies.explanation import Explanation

MOST_PRINTED_NIGHTS = 5
# Of a file that is missing, and so is no stored object's id.
_LIKE_A_FILE = re.compile(r".*\.(csv|txt|dat|json|fits|ecsv|parquet|vot|xml|gz|xz|zip)", re.I)


class _Steps(ExitStack):
    """A progress bar for each step of the work in turn."""

    _step = ""

    def show(self, step: str, done: int, total: int) -> None:
        if step != self._step:
            self.close()
            self._step, self._update = step, self.enter_context(progress_bar(step))
        self._update(done, total)


@with_settings("model", "prior", *DATABASE)
def sample(
    settings: "Settings",
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write it.")],
    lightcurves: Annotated[
        list[Path] | None, Argument(help="Files or folders of light curves, in any known format.")
    ] = None,
    of: Annotated[
        str, Option("--class", help="A class with its subtypes, a kind such as TDE, or supernova.")
    ] = "Ia",
    purity: Annotated[float, Option(help="The least expected share of that class.")] = 0.95,
    distances: Annotated[
        bool, Option("--distances", help="Fit SALT3 to a sample of Ia. It needs the `salt` extra.")
    ] = False,
    metadata: Metadata = None,
    flux_unit: FluxUnit = None,
    stored: Annotated[
        bool, Option("--stored", help="Choose among the stored objects, instead of files.")
    ] = False,
    rule: Annotated[
        str | None,
        Option("--filter", metavar="NAME", help="Only the stored objects that pass this filter."),
    ] = None,
    salt_files: Annotated[
        Path | None, Option(metavar="FOLDER", help="Your own SALT3 model and passbands.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Default: one for each core.")] = None,
) -> None:
    """Choose the largest sample of a class at a stated purity, and fit the distances of Ia."""
    import pandas as pd

    from broker.studies import sample as sampling

    if bool(lightcurves) == bool(stored or rule):
        raise FluxbrokerError("give either files of light curves, or --stored")
    sampling.check_folder(output, *(lightcurves or ()), metadata)
    with ExitStack() as stack:
        given: Any = lightcurves
        client = None
        if not lightcurves:
            from broker.service.client import Client

            if rule and rule not in settings.filters:
                raise FluxbrokerError(f"the settings have no filter {rule!r}")
            client = stack.enter_context(Client(settings))
            given = pd.concat(client.frames(settings.filters[rule] if rule else Selection(), None))
        found = sampling.sample(
            given,
            metadata,
            of=of,
            purity=purity,
            distances=distances,
            client=client,
            prior=settings.prior,
            model=settings.model,
            flux_unit=flux_unit,
            salt_files=salt_files,
            workers=workers or cores(),
            on_progress=stack.enter_context(_Steps()).show,
        )
    found.write(output)
    print(found.objects.attrs["read"], end="\n\n", file=sys.stderr)
    print(found.report)
    print(f"Wrote the sample to {output}", file=sys.stderr)


@with_settings("model", "prior", *DATABASE)
def explain(
    settings: "Settings",
    name: Annotated[
        str, Argument(metavar="OBJECT", help="A stored object's id, or a file of a light curve.")
    ],
    object_id: Annotated[
        str | None, Option("--object", metavar="ID", help="Which one, if the file has several.")
    ] = None,
    metadata: Metadata = None,
    redshift: Annotated[float | None, Option(help="A spectroscopic one, for a file.")] = None,
    flux_unit: FluxUnit = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The plot. Default: OBJECT-why.png.")
    ] = None,
) -> None:
    """Say why an object has its class, what else it could be, and which supernovae are like it."""
    import os.path

    from broker.plots.style import save
    from broker.studies import explanation

    is_file = os.path.exists(name) or bool(_LIKE_A_FILE.fullmatch(name))  # noqa: PTH110
    if output:
        check_output(output, Path(name) if is_file else None, metadata)
    with ExitStack() as stack:
        client = None
        if not is_file:
            from broker.service.client import Client

            client = stack.enter_context(Client(settings))
        found = explanation.explain(
            name,
            metadata,
            object_id=object_id,
            redshift=redshift,
            client=client,
            flux_unit=flux_unit,
            model=settings.model,
            prior=settings.prior,
        )
    _print(found)
    output = output or Path(re.sub(r"[^\w-]", "_", found.object_id) + "-why.png")
    save(found.plot(), output)
    print(f"\nPlot: {output}")


def _print(found: "Explanation") -> None:
    print(found)
    if found.nights.empty:
        return
    print("\nAn effect is in log-odds, and a positive one speaks for the class.")
    weightiest = found.nights["effect"].abs().nlargest(MOST_PRINTED_NIGHTS).index.sort_values()
    tables = {
        "Without each of the nights that matter most": found.nights.loc[weightiest],
        "Without each band": found.bands,
        "Without each group of facts": found.facts,
        "The most similar supernovae with a spectrum, at the same age": found.similar,
    }
    for title, table in tables.items():
        if len(table):
            print(f"\n{title}:")
            named = table.rename(columns={"probability": f"p_{found.answer.top_class}"})
            print_table(named, redshift=3)


def references(
    data: Annotated[Path, Argument(metavar="DATA", help="The folder of training data.")],
    models: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Make them again for the lsst and ztf in this folder."),
    ] = None,
    score: Annotated[
        Literal["validation", "test"] | None,
        Option(help="Score samples, distances and explanations on this split."),
    ] = None,
    page: Annotated[Path | None, Option(help="Also fill the tables of this page.")] = None,
) -> None:
    """Make the reference objects that `explain` uses, as `train` does, or score them."""
    from broker.base import extras, markdown, resources

    if not (models or score):
        raise FluxbrokerError("give --models to make the references, or --score to score them")
    extras.require_training("reading the training data")
    if score:
        extras.require_salt("scoring distances")
    from broker.training.data.datasets import Datasets
    from broker.training.references import write_references
    from broker.training.score import studies

    sets = Datasets(data)
    if models:
        print(f"Wrote {write_references(models, sets)}\n", flush=True)
    for title, text in studies.tables(models or resources.MODELS, sets, score) if score else ():
        print(f"{title}\n{text}\n", flush=True)
        if page:
            markdown.fill(page, title, text)
