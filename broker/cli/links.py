"""Commands that say which ids are one object."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from broker.base.errors import FluxbrokerError
from broker.cli.explore import Name
from broker.cli.follow_up import DryRun, verdict
from broker.cli.manage import publishing
from broker.cli.options import DATABASE, KAFKA, MODEL, with_settings

if TYPE_CHECKING:
    from broker.objects.tracking import Tracked
    from broker.service.settings import Settings

Other = Annotated[str, Argument(metavar="OTHER", help="The other id.")]


@with_settings(*DATABASE, *KAFKA, *MODEL)
def join(settings: "Settings", name: Name, other: Other, dry_run: DryRun = False) -> None:
    """Make two ids one object, with one answer from all of their points."""
    from broker.objects import linking

    _relink(settings, [name, other], linking.join, dry_run)


@with_settings(*DATABASE, *KAFKA, *MODEL)
def part(settings: "Settings", name: Name, other: Other, dry_run: DryRun = False) -> None:
    """Split an object between two of its ids, and keep those apart from now on."""
    from broker.objects import linking

    _relink(settings, [name, other], linking.part, dry_run)


def _relink(
    settings: "Settings",
    names: Sequence[str],
    change: Callable[["Tracked", "Tracked"], None],
    dry_run: bool,
) -> None:
    from broker.objects.sameness import arcsec_apart
    from broker.objects.tracking import name_of_key
    from broker.service.revise import revise_together
    from broker.store import lookup

    def change_both(found: Sequence["Tracked"]) -> None:
        if len(found) != 2:
            raise FluxbrokerError(f"give two different ids: {' and '.join(names)} are the same")
        change(*found)

    with publishing(settings, dry_run=dry_run) as p:
        with p.database.reading() as connection:
            keys = [lookup.key_of(connection, name) for name in names]
        changed = revise_together(p, keys, "user", change_both, dry_run=dry_run)
    if (arcsec := arcsec_apart(*(one.tracked.now for one in changed))) is not None:
        print(f"They are {arcsec:.1f} arcsec apart.")
    for one in changed:
        tracked, answer = one.tracked, one.classification.answer
        company = f"together with {', '.join(tracked.other_ids)}" if tracked.others else "alone"
        print(
            f"{name_of_key(tracked.key)} {'would be' if dry_run else 'is now'} "
            f"{verdict(answer.top_class, answer.top_probability, answer.status)}, {company}."
        )
