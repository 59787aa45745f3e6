"""Commands for what people say of an object: marks, spectroscopic types and notes."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from broker.base.errors import FluxbrokerError
from broker.cli.explore import Name
from broker.cli.options import DATABASE, check_output, with_settings

if TYPE_CHECKING:
    from broker.objects.remarks import Remark
    from broker.service.client import Client
    from broker.service.settings import Settings

Author = Annotated[str | None, Option(metavar="NAME", help="Default: your login name.")]


@with_settings(*DATABASE)
def mark(
    settings: "Settings",
    name: Name,
    verdict: Annotated[
        Literal["good", "junk"] | None, Argument(metavar="[good|junk]", case_sensitive=False)
    ] = None,
    spectral_type: Annotated[
        str | None, Option("--type", metavar="TYPE", help="From a spectrum, such as 'SN Ia'.")
    ] = None,
    redshift: Annotated[float | None, Option(help="From that spectrum.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT")] = None,
    author: Author = None,
) -> None:
    """Mark an object good or junk, give it a spectroscopic type, or add a note."""
    from broker.classifier.classes import default_tree
    from broker.classifier.spectral_types import class_of_type
    from broker.service.client import Client
    from broker.service.notifier import delivering_for_people

    with Client(settings) as client, delivering_for_people(settings):
        remark = client.mark(
            name, verdict, type=spectral_type, redshift=redshift, note=note, author=author
        )
    print(_in_words(remark))
    if remark.type and class_of_type(remark.type, default_tree()) is None:
        hint = "That type stands for no class of the model, so `score` and `transfer` pass it over."
        print(hint, file=sys.stderr)
    if remark.redshift is not None and remark.redshift > 0:
        hint = "The model's answer is unchanged. To give it this redshift, use `add --redshift`."
        print(hint, file=sys.stderr)


@with_settings(*DATABASE)
def unmark(
    settings: "Settings",
    name: Name,
    number: Annotated[
        int | None, Option(help="As `marks` lists it. Default: your latest on this object.")
    ] = None,
    author: Author = None,
) -> None:
    """Undo a mark, a type or a note. What was said before it holds again."""
    from broker.objects.remarks import checked_author
    from broker.service.client import Client
    from broker.service.marking import login_name
    from broker.service.notifier import delivering_for_people

    author = checked_author(author or login_name())
    with Client(settings) as client, delivering_for_people(settings):
        chosen = _to_undo(client, name, number, author)
        print(_in_words(client.unmark(chosen.number, author=author)))


def _to_undo(client: "Client", name: str, number: int | None, author: str) -> "Remark":
    """Without a number, never another person's: they may have spoken a moment ago."""
    standing = [one for one in client.marking.of(name) if one.stands]
    if number is None:
        found, wanted = [one for one in standing if one.author == author], f"by {author}"
    else:
        found, wanted = [one for one in standing if one.number == number], f"number {number}"
    if not found:
        raise FluxbrokerError(
            f"{name} has no remark {wanted} to undo: `fluxbroker marks` lists each, for --number"
        )
    return found[-1]


@with_settings(*DATABASE)
def marks(
    settings: "Settings",
    name: Annotated[str | None, Argument(metavar="[OBJECT]", help="Default: all.")] = None,
    form: Annotated[
        Literal["csv", "json", "parquet"] | None, Option("--format", case_sensitive=False)
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write this file.")] = None,
) -> None:
    """List marks, types and notes, oldest first, each with its author and time."""
    from broker.service.client import Client
    from broker.service.frames import remarks_frame
    from broker.tables import export

    if output:
        check_output(output)
    with Client(settings) as client:
        remarks = client.marking.everything() if name is None else client.marking.of(name)
    if output:
        export.write(remarks_frame(remarks), output, form)
    elif form:
        sys.stdout.buffer.write(export.to_bytes(remarks_frame(remarks), form))
    else:
        print("\n".join(map(_in_words, remarks)) or "Nothing has been said yet.")


def _in_words(remark: "Remark") -> str:
    """A note is indented, so that none of its lines can pass for another remark."""
    said = remark.verdict or "a note"
    text = f"{remark.survey}:{remark.object_id}: {said} (remark {remark.number}, "
    text += f"by {remark.author} on {remark.made_at:%Y-%m-%d %H:%M} UTC"
    if remark.undone_at:
        text += f"; undone by {remark.undone_by} on {remark.undone_at:%Y-%m-%d %H:%M}"
    return f"{text})\n{textwrap.indent(remark.note or '', '    ')}".rstrip()
