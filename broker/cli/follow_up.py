"""Commands for a user's own photometry and redshift of a stored object."""

import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import probability_text
from broker.cli.explore import Name
from broker.cli.manage import publishing
from broker.cli.options import DATABASE, KAFKA, MODEL, FluxUnit, print_table, with_settings

if TYPE_CHECKING:
    from broker.objects.tracking import Tracked
    from broker.photometry.curve import LightCurve
    from broker.service.settings import Settings

DryRun = Annotated[bool, Option("--dry-run", help="Show the new answer, and change nothing.")]


@with_settings(*DATABASE, *KAFKA, *MODEL)
def add(
    settings: "Settings",
    name: Name,
    photometry: Annotated[
        Path | None, Option(help="Your points. They replace yours of the same time and band.")
    ] = None,
    flux_unit: FluxUnit = None,
    redshift: Annotated[float | None, Option(help="It outranks any from the alerts.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Attach your own photometry or redshift to an object, and classify it again."""
    from broker.context.record import MAX_REDSHIFT, usable_redshift
    from broker.objects import corrections

    if photometry is None and redshift is None:
        raise FluxbrokerError("give --photometry, --redshift or both")
    if redshift is not None and usable_redshift(redshift) is None:
        raise FluxbrokerError(f"--redshift must be above 0 and at most {MAX_REDSHIFT:g}")

    def change(tracked: "Tracked", curve: "LightCurve") -> None:
        if len(curve):
            corrections.add_points(tracked, curve)
        if redshift is not None:
            corrections.set_redshift(tracked, corrections.exact_redshift(redshift))

    _correct(settings, name, photometry, flux_unit, change, dry_run)


@with_settings(*DATABASE, *KAFKA, *MODEL)
def remove(
    settings: "Settings",
    name: Name,
    mjd: Annotated[list[float] | None, Option(help="The time of a point in --band.")] = None,
    band: Annotated[str | None, Option(help="Such as sdssr.")] = None,
    photometry: Annotated[Path | None, Option(help="The points in this file.")] = None,
    flux_unit: FluxUnit = None,
    all_points: Annotated[bool, Option("--all-points", help="All of your points.")] = False,
    redshift: Annotated[bool, Option("--redshift", help="Your redshift.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Take back points or a redshift that you added, and classify the object again."""
    from broker.objects import corrections
    from broker.photometry.bands import wavelength_of

    if bool(mjd) != bool(band):
        raise FluxbrokerError("give --mjd and --band together")
    if not (mjd or photometry or all_points or redshift):
        raise FluxbrokerError("give --mjd and --band, --photometry, --all-points or --redshift")
    typed = frozenset((time, wavelength_of(band)) for time in mjd) if mjd and band else frozenset()

    def change(tracked: "Tracked", curve: "LightCurve") -> None:
        corrections.remove_points(tracked, typed | curve.epochs)
        if all_points:
            corrections.remove_points(tracked, corrections.own_epochs(tracked))
        if redshift:
            corrections.clear_redshift(tracked)

    _correct(settings, name, photometry, flux_unit, change, dry_run)


@with_settings(*DATABASE)
def added(settings: "Settings", name: Name) -> None:
    """List the points and the redshift that you added to an object."""
    from broker.context.record import FROM_USER
    from broker.photometry.units import ZERO_POINT_COLUMNS
    from broker.service.connect import open_database
    from broker.store import lookup
    from broker.tables.plain import photometry_frame

    with closing(open_database(settings)) as database, database.reading() as connection:
        facts, own = lookup.look_up(connection, name).facts, lookup.own_points(connection, name)
    points = photometry_frame(facts["object_id"], own).drop(
        columns=["object_id", *ZERO_POINT_COLUMNS]
    )
    print_table(points, "It has no points of yours.", mjd=5)
    if len(own):
        print("Fluxes are in nJy.")
    if facts["redshift_source"] == FROM_USER:
        print(f"Your redshift is {facts['redshift']:g}.")


def _correct(
    settings: "Settings",
    name: str,
    file: Path | None,
    flux_unit: str | None,
    change: Callable[["Tracked", "LightCurve"], None],
    dry_run: bool,
) -> None:
    """`change` gets the object, and the file's points if there is one."""
    from broker.objects.linking import joint_of
    from broker.photometry.curve import NO_POINTS
    from broker.service import revise
    from broker.store import lookup
    from broker.tables.points import read_curve

    with publishing(settings, dry_run=dry_run) as p:
        with p.database.reading() as connection:
            before = lookup.look_up(connection, name)
        key = before.facts["survey"], before.facts["object_id"]
        curve, n_dropped = read_curve(file, key[1], flux_unit) if file else (NO_POINTS, 0)
        changed = revise.revise(p, [key], "user", lambda t: change(t, curve), dry_run=dry_run)
    if n_dropped:
        print(
            f"warning: left out {n_dropped} points with a missing or impossible value",
            file=sys.stderr,
        )
    for one in changed:
        was, answer = before.facts, one.classification.answer
        old = verdict(was["top_class"], was["top_probability"], was["status"])
        new = verdict(answer.top_class, answer.top_probability, answer.status)
        print(f"{key[1]} was {old}, from {_basis(len(before.curve), was['redshift'])}.")
        basis = _basis(len(joint_of(one.tracked).curve), one.classification.context.redshift)
        print(f"{key[1]} {'would be' if dry_run else 'is now'} {new}, from {basis}.")


def verdict(top_class: str | None, probability: float | None, status: str) -> str:
    return f"{top_class} {probability_text(probability or 0)}" if top_class else status


def _basis(n_points: int, redshift: float | None) -> str:
    return f"{n_points:,} points" + (f" and redshift {redshift:g}" if redshift else "")
