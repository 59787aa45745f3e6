"""The command that scores a site's answers against what it learnt later."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from broker.cli.options import DATABASE, check_output, print_table, with_settings

if TYPE_CHECKING:
    from broker.objects.labels import Source
    from broker.service.settings import Settings
    from broker.training.data.samples import Labelled

TypesFrom = Annotated[
    Literal["team", "tns"] | None,
    Option(case_sensitive=False, help="Default: your team's types, and else TNS's."),
]


def _sources(types_from: "Source | None") -> "list[Source]":
    return [types_from] if types_from else ["team", "tns"]


@with_settings(*DATABASE, "model")
def score(
    settings: "Settings",
    types_from: TypesFrom = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write each scored answer to this table.")
    ] = None,
) -> None:
    """Score this site's answers against its own later ones, and against spectroscopic types."""
    from broker.service.labels import NoTypes, first_nights
    from broker.training.score.hindsight import reports

    if output:
        check_output(output)
    counts = first_nights(settings)
    try:
        _score_types(settings, types_from, output)
    except NoTypes as lack:
        if output or types_from or not counts:
            raise
        print(f"The classes are not scored, since {lack}.", file=sys.stderr)
    for words, table in reports(counts):
        print("", textwrap.fill(words, 100), "", sep="\n")
        print_table(table)


def _score_types(settings: "Settings", types_from: "Source | None", output: Path | None) -> None:
    from broker.classifier.card import Card
    from broker.classifier.classes import DEFAULT_MODEL
    from broker.classifier.model import model_folder
    from broker.service.labels import NoTypes, typed_objects
    from broker.tables import export
    from broker.training.score import own_site

    tree = Card.read(model_folder(settings.model or DEFAULT_MODEL)).tree
    result = own_site.score(typed_objects(settings, _sources(types_from)), tree)
    print(*result.words, sep="\n", end="\n\n", flush=True)
    if result.scored.empty:
        raise NoTypes("there is no answer to score; `evaluate` scores a model on any data")
    print_table(result.by_moment(), median_age_days=1)
    print("\nThe last answers, by the class that was given:\n")
    print_table(result.confusion())
    if output:
        export.write(result.scored, output)


def stored_labels(settings: "Settings", types_from: "Source | None") -> "list[Labelled]":
    """For `transfer`."""
    from broker.classifier.classes import default_tree
    from broker.service.labels import typed_curves
    from broker.training.data.own_site import labelled
    from broker.training.transfer import MIN_PER_CLASS

    typed = typed_curves(settings, _sources(types_from))
    objects, words = labelled(typed, default_tree(), MIN_PER_CLASS)
    print(*words, sep="\n", file=sys.stderr)
    return objects
