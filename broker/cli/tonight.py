"""The command that ranks a night's targets."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from broker.base.errors import FluxbrokerError
from broker.cli.hints import flag_of, say_clash
from broker.cli.options import (
    DATABASE,
    ages_as_text,
    check_output,
    print_table,
    with_conditions,
    with_settings,
)
from broker.objects.conditions import probability_in
from broker.objects.selection import Selection

if TYPE_CHECKING:
    from broker.observing.plan import Plan
    from broker.service.settings import Settings

TABLE_ROWS = 30

Form = Literal["table", "csv", "json", "parquet", "votable", "starlist"]


@with_settings(*DATABASE)
@with_conditions
def tonight(
    settings: "Settings",
    selection: Selection,
    site: Annotated[str, Option(help="Such as palomar, one of your own, or LATITUDE,LONGITUDE.")],
    date: Annotated[
        str | None, Option(help="Of the evening at the site. Default: this night, or the next.")
    ] = None,
    limiting_magnitude: Annotated[float | None, Option(help="Default: the site's.")] = None,
    max_airmass: Annotated[float | None, Option(help="Default: the site's, or 2.")] = None,
    include_typed: Annotated[
        bool, Option("--include-typed", help="Also those that your team or TNS has typed.")
    ] = False,
    limit: Annotated[
        int | None, Option(min=1, help=f"Default: {TABLE_ROWS} for a table or sheets, else all.")
    ] = None,
    form: Annotated[Form | None, Option("--format", case_sensitive=False)] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write this file.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the airmasses to this file.")] = None,
    sheets: Annotated[Path | None, Option(help="Write a PDF with a page for each target.")] = None,
) -> None:
    """Rank what is worth a spectrum from a site on a night."""
    from broker.objects.contradictions import contradiction
    from broker.observing.advice import advise
    from broker.observing.sites import find_site
    from broker.observing.targets import night_of, plan_night
    from broker.service.client import Client

    for path in filter(None, (output, plot, sheets)):
        check_output(path)
    night = night_of(find_site(site, settings.sites, limiting_magnitude, max_airmass), date)
    with Client(settings) as client:
        plan = plan_night(client, night, selection, include_typed=include_typed, limit=limit)
        shown = plan.targets[: limit or TABLE_ROWS]
        print(plan.summary(), *plan.warnings(), sep="\n", file=sys.stderr)
        if not plan.targets:
            say_clash(contradiction(selection))
            if advice := advise(client, plan, selection, include_typed):
                print(advice.in_words(_as_flag, flag_of), file=sys.stderr)
        if sheets:
            from broker.plots.sheets import sheets_pdf

            if not shown:
                raise FluxbrokerError("there is no target to make a sheet for")
            sheets.write_bytes(
                sheets_pdf(night, site, ((t, client.look_up(t.name)) for t in shown))
            )
    if plot:
        from broker.plots import airmass, style

        style.save(airmass.airmass_figure(plan), plot)
    if output:
        output.write_bytes(_as_bytes(plan, form, output))
    elif form in (None, "table"):
        print_targets(plan, len(shown))
    else:
        sys.stdout.buffer.write(_as_bytes(plan, form, Path()))


def _as_flag(name: str, value: object) -> str:
    return flag_of(name) if value is True else f"{flag_of(name)} {value}"


def _as_bytes(plan: "Plan", form: Form | None, path: Path) -> bytes:
    from broker.observing.starlist import starlist
    from broker.tables import export

    if form == "starlist":
        return starlist(plan.targets).encode()
    return export.to_bytes(
        plan.frame(), export.format_of(path) if form in (None, "table") else form
    )


def print_targets(plan: "Plan", count: int) -> None:
    from broker.objects.estimates import kind_text

    frame = plan.frame().head(count)
    lights = [target.brightness for target in plan.targets[:count]]
    facts = [target.facts for target in plan.targets[:count]]
    table = frame[["object_id", "priority", "position"]].assign(
        **{"class": frame["top_class"], "p_class": frame["top_probability"]},
        age=ages_as_text(frame),
        nights=frame["n_nights"],
        mag=[f"{one.magnitude:.1f}" + "?" * (one.basis == "extrapolated") for one in lights],
        above_limit=frame["above_limit"],
        hours=frame["hours_up"],
        best_utc=[text[-5:] for text in frame["best_time_utc"]],
        airmass=frame["best_airmass"],
        moon=frame["moon_degrees"],
    )
    frame["simulated"] = frame["simulated"].map({True: "yes", False: None})
    if ranked := plan.ranked:
        odds = [probability_in(one, ranked) for one in facts]
        table.insert(list(table).index("class"), f"p_{ranked}", odds)
    if plan.events:
        table = table.join(frame[["skymap", "map_level", "kilonova_chance"]])
    frame["kind"] = list(map(kind_text, facts))
    for name in ("kind", "simulated", "mark", "team_type", "tns_type", "other_ids"):
        if frame[name].fillna("").any():
            table[name] = frame[name].mask(frame[name] == "")
    if frame["crowd"].any():
        table["crowd"] = frame["crowd"]
    print_table(table, "No target.", above_limit=1, hours=1, moon=0, crowd=0, kilonova_chance=4)
    if len(plan.targets) > count:
        print(f"These are the first {count} of {len(plan.targets):,}.", file=sys.stderr)
    if plan.targets:
        print(textwrap.fill(plan.priority_in_words(), 100), file=sys.stderr)
