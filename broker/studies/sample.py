"""A sample of one class at a stated purity, and the folder that holds it."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.base.extras import require_salt
from broker.base.parallel import in_groups, ordered_map
from broker.classifier.choice import Classifier
from broker.classifier.offline import CHUNK_OBJECTS, answer_rows, in_column_order
from broker.classifier.questions import Question
from broker.studies import report, snana
from broker.studies.distances import Distances, distances_of
from broker.studies.purity import Choice, Target, choose
from broker.studies.salt_files import salt_folder
from broker.studies.sources import Files, Source, Stored
from broker.tables import export
from broker.tables.containers import TableLike
from broker.tables.grouping import CurveReader
from broker.tables.plain import with_contexts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from broker.service.client import Client

OnProgress = Callable[[str, int, int], None]

OBJECTS, PHOTOMETRY, REPORT = "objects.csv", "photometry.csv", "report.md"
HUBBLE_DIAGRAM, SNANA = "hubble.png", "snana"
_WRITTEN = (OBJECTS, PHOTOMETRY, HUBBLE_DIAGRAM, SNANA, REPORT)
_OF_THE_CONTEXT = ("ra", "dec", "mwebv")
_REDSHIFT = ("redshift", "redshift_err", "redshift_kind", "redshift_source")


@dataclass(frozen=True, repr=False)
class Sample:
    """The chosen objects, and what is to be said of them in a paper.

    Attributes:
        objects: A row for each, the most probable first, as in `objects.csv`. Its
            `attrs["read"]` says how each input was understood.
        report: The text of `report.md`.
        purity: The expected share of the chosen objects that are of the class.
        completeness: The expected share of the class, among the classified, that was chosen.
    """

    objects: pd.DataFrame
    report: str
    purity: float
    completeness: float
    _questions: Mapping[str, Question] = field(compare=False)

    def __repr__(self) -> str:
        return self.report

    def _repr_markdown_(self) -> str:
        return self.report

    @property
    def photometry(self) -> pd.DataFrame:
        """The objects' points in nJy, with their context, as `classify` reads them."""
        curves = {name: question.curve for name, question in self._questions.items()}
        return with_contexts(curves, {n: one.context for n, one in self._questions.items()})

    def hubble_diagram(self) -> "Figure":
        """Plot the distance moduli and their residuals against redshift."""
        from broker.studies.figures import hubble_figure

        if "mu" not in self.objects:
            raise FluxbrokerError("this sample has no distances: make it with distances=True")
        return hubble_figure(self.objects)

    def write(self, folder: str | Path) -> None:
        """Write the sample's files. They replace those of an earlier sample in that folder."""
        check_folder(folder := Path(folder).expanduser())
        folder.mkdir(parents=True, exist_ok=True)
        (folder / REPORT).write_text(self.report, encoding="utf-8")  # first: it marks a sample
        shutil.rmtree(folder / SNANA, ignore_errors=True)
        (folder / HUBBLE_DIAGRAM).unlink(missing_ok=True)
        export.write(self.objects, folder / OBJECTS)
        export.write(self.photometry, folder / PHOTOMETRY)
        if "mu" in self.objects:
            self.hubble_diagram().savefig(folder / HUBBLE_DIAGRAM, dpi=130)
            snana.write(self.objects, self._questions, folder / SNANA)


def check_folder(folder: Path, *inputs: Path | None) -> None:
    """Refuse a folder in which a sample would replace a user's own files, or join its input."""
    if folder.exists() and not folder.is_dir():
        raise FluxbrokerError(f"{folder} is a file: a sample is written to a folder")
    own = [(folder / name).resolve() for name in _WRITTEN]
    for path in filter(None, inputs):
        if any(
            one.is_relative_to(path.resolve()) or path.resolve().is_relative_to(one) for one in own
        ):
            raise FluxbrokerError(f"{path} is an input: write the sample somewhere apart from it")
    earlier = folder / REPORT
    is_sample = earlier.is_file() and earlier.read_bytes().startswith(report.TITLE.encode())
    if not is_sample and (taken := [path.name for path in own if path.exists()]):
        raise FluxbrokerError(
            f"{folder} has a {taken[0]} that is no sample's: choose another folder"
        )


def sample(
    lightcurves: TableLike | Iterable[TableLike],
    metadata: TableLike | None = None,
    *,
    of: str = "Ia",
    purity: float = 0.95,
    distances: bool = False,
    client: "Client | None" = None,
    prior: Mapping[str, float] = {},
    model: str | Path | None = None,
    flux_unit: str | None = None,
    salt_files: str | Path | None = None,
    workers: int = 1,
    on_progress: OnProgress | None = None,
) -> Sample:
    """Choose the largest set of objects whose expected purity is at least `purity`.

    Args:
        lightcurves: As for `classify`. With a `client`, it is a table from `client.objects()`.
        metadata: A table with `object_id` and facts such as `ra`, `dec` and `redshift`.
        of: A class, which includes its subtypes, or a kind such as "TDE", or "supernova".
        purity: Above 0 and below 1.
        distances: Fit SALT3 to a sample of Ia. It needs the `salt` extra.
        client: The connection to the stored objects. Its settings give the model and the prior.
        prior: How common each class is. By default, it is estimated from the objects.
        model: A model's name or folder. By default, each light curve's depth chooses it.
        flux_unit: As for `classify`.
        salt_files: A folder with your own SALT3 model and passbands.
        workers: How many processes to use.
        on_progress: It is called with the name of a step, the objects done, and their total.
    """
    if not (isinstance(purity, Real) and 0 < purity < 1):
        raise FluxbrokerError(f"purity: give a share below 1, such as 0.95, not {purity!r:.40}")
    if client:
        model, prior = model or client.settings.model, prior or client.settings.prior
    classifier = Classifier(model, prior=prior, forecasts=False)
    target = Target.named(of, tree := classifier.default.card.tree)
    if distances:
        if target.name != "Ia":
            raise FluxbrokerError(f"distances are for a sample of Ia, and not of {target.name}")
        require_salt("fitting distances")
        salt_folder(salt_files)  # a failed download should come before the work
    elif salt_files:
        raise FluxbrokerError("the SALT3 files are used only for distances: ask for those too")
    source: Source
    if client is None:
        source = Files(CurveReader(lightcurves, workers=workers, flux_unit=flux_unit), metadata)
    elif metadata is not None or flux_unit:
        raise FluxbrokerError("stored objects take no metadata and no flux unit")
    else:
        source = Stored(client, lightcurves)
    progress = on_progress or (lambda *_: None)

    answers = _answers(source, classifier, workers, progress)
    choice = choose(answers, tree, target, purity, estimates_mix=not prior, junk=source.junk)
    found = {one.object_id: one.question for one in source.questions(set(choice.chosen.index))}
    questions = {name: found[name] for name in choice.chosen.index}
    fitted = None
    if distances:
        fitted = distances_of(questions, salt_files, workers, partial(progress, "Fitting SALT3"))
    objects = _objects(choice, questions, fitted)
    objects.attrs["read"] = source.description
    text = report.text(choice, objects, fitted)
    return Sample(objects, text, choice.purity, choice.completeness, questions)


def _answers(
    source: Source, classifier: Classifier, workers: int, progress: OnProgress
) -> pd.DataFrame:
    frames, chunks = [], in_groups(source.questions(), CHUNK_OBJECTS)
    for frame in ordered_map(partial(answer_rows, classifier), chunks, workers):
        frames.append(frame)
        progress(
            "Classifying", min(CHUNK_OBJECTS * len(frames), source.n_objects), source.n_objects
        )
    if not frames:
        raise FluxbrokerError("there is no object to choose from")
    return in_column_order(pd.concat(frames, ignore_index=True)).set_index("object_id")


def _objects(
    choice: Choice, questions: Mapping[str, Question], fitted: Distances | None
) -> pd.DataFrame:
    """The model's estimate of the redshift is left out, with all that rests on it."""
    chosen = choice.chosen
    facts = [[getattr(one.context, name) for name in _OF_THE_CONTEXT] for one in questions.values()]
    parts = [
        chosen[["probability", *_REDSHIFT]],
        pd.DataFrame(facts, chosen.index, _OF_THE_CONTEXT, float),
        *([fitted.table] if fitted else []),
        chosen.filter(regex="^(peak_magnitude|n_points|top_class|p_.*|kind_.*)$"),
        chosen[report.MADE_BY],
    ]
    return pd.concat(parts, axis="columns").rename_axis("object_id").reset_index()
