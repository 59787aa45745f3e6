"""Commands that read what is stored."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from broker.classifier.classes import probability_text
from broker.cli.hints import flag_of, say_clash
from broker.cli.options import (
    DATABASE,
    FluxUnit,
    ages_as_text,
    check_output,
    print_table,
    with_conditions,
    with_settings,
)
from broker.context.record import described
from broker.objects.conditions import probability_in
from broker.objects.listing import USUAL_PAGE_SIZE, Sort, extra_facts
from broker.objects.selection import Selection

if TYPE_CHECKING:
    from broker.service.client import Client
    from broker.service.settings import Settings
    from broker.store.lookup import StoredObject

Name = Annotated[str, Argument(metavar="OBJECT", help="Its id or TNS name, or survey:id.")]
_OF_A_MATCH = ["map_score", "map_level", "kilonova_chance", "distance_sigma"]
_DECIMALS = {"ra": 5, "dec": 5, "kilonova_chance": 4, "crowd": 0, "max_days_since_explosion": 1}
_CROWDS = "A crowd is that many new candidates close together in one visit: suspect a bad image."


@with_settings(*DATABASE)
@with_conditions
def query(
    settings: "Settings",
    selection: Selection,
    sort: Annotated[
        Sort | None,
        Option(
            help="nearest is by redshift. Default: infants with --infants, "
            "probability with --probability-of, or else newest."
        ),
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="OBJECT", help="List its look-alikes, the most similar first."),
    ] = None,
    limit: Annotated[
        int | None,
        Option(min=1, help=f"Default: {USUAL_PAGE_SIZE} for a table or for --like, else all."),
    ] = None,
    form: Annotated[
        Literal["table", "csv", "json", "parquet", "votable"] | None,
        Option("--format", case_sensitive=False),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write this file.")] = None,
) -> None:
    """List objects by class, probability, age, brightness, place and context."""
    from broker.service.client import Client
    from broker.tables.parts import in_parts, write_parts

    kind = None if form == "table" else form
    if like is not None:
        selection = selection.changed(like=Selection.of(like=like).like)
    with Client(settings) as client:
        if output:
            write_parts(client.frames(selection, sort, limit), output, kind)
        elif kind:
            sys.stdout.buffer.writelines(in_parts(client.frames(selection, sort, limit), kind))
        else:
            _print_objects(client, selection, sort, limit)


def _print_objects(
    client: "Client", selection: Selection, sort: Sort | None, limit: int | None
) -> None:
    from broker.objects.distances import best_distance, told_distance
    from broker.objects.estimates import absolute_magnitude_text, estimate_text, kind_text
    from broker.plots.captions import magnitude_text
    from broker.service.frames import objects_frame
    from broker.service.hints import why_no_objects

    listed = client.page(selection, sort, limit or USUAL_PAGE_SIZE)
    rows, frame = listed.rows, objects_frame(listed.rows, with_match=bool(selection.skymap))
    frame = frame.assign(**{"class": frame["top_class"].fillna(frame["status"])})
    frame["age_days"] = ages_as_text(frame)
    frame["nights"] = frame["n_nights"]
    frame["kind"] = list(map(kind_text, rows))
    for column, distance_of in (("redshift", best_distance), ("catalog_redshift", told_distance)):
        frame[column] = [known and str(known) for known in map(distance_of, rows)]
    frame["z_estimate"] = list(map(estimate_text, rows))
    frame["absolute_magnitude"] = list(map(absolute_magnitude_text, rows))
    frame["unusual"] = frame["unusual"].map(probability_text, na_action="ignore")
    frame["magnitude"] = [row["band"] and magnitude_text(row) for row in rows]
    frame["simulated"] = ["yes" if row["simulated"] else None for row in rows]
    frame["other_ids"] = [" ".join(row["other_ids"]) or None for row in rows]
    ranked = ["kind"] if frame["kind"].any() else []
    if name := selection.probability_of:
        frame[f"p_{name}"] = [probability_in(row, name) for row in rows]
        ranked.append(f"p_{name}")
    shown = [
        *("object_id", "survey", "class", "top_probability", *ranked, "magnitude", "trend"),
        *("age_days", "nights", *extra_facts(selection, sort), "last_mjd", "redshift", "ra", "dec"),
    ]
    if_any = ("crowd", "simulated", "mark", "team_type", "tns_name", "other_ids")
    shown += [name for name in if_any if frame[name].any()]
    if selection.skymap:
        print(*client.skymaps.in_words(selection), sep="\n", file=sys.stderr)
        frame["map_score"] = frame["map_score"].map("{:.2g}".format)
        shown[2:2] = ["skymap"] * selection.names_many_maps + _OF_A_MATCH
    print_table(frame.reindex(columns=shown), "No object matches.", **_DECIMALS)
    if frame["crowd"].any():
        print(_CROWDS, file=sys.stderr)
    if frame.empty:
        hint = why_no_objects(client, selection, sort)
        say_clash(hint.clash)
        for name in hint.to_drop:
            print(f"Some match without {flag_of(name)}.", file=sys.stderr)
    if listed.next and not limit:
        print(f"These are the first {len(frame)}; --limit shows more.", file=sys.stderr)


@with_settings(*DATABASE)
def show(
    settings: "Settings",
    name: Name,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The plot. Default: OBJECT.png.")
    ] = None,
    magnitudes: Annotated[bool, Option("--magnitudes", help="Plot magnitudes, not flux.")] = False,
    whole: Annotated[
        bool, Option("--all", help="Plot all points, not only the main event.")
    ] = False,
) -> None:
    """Print an object's history, and plot its light curve, heatmap and probabilities."""
    import re

    from broker.objects.facts import name_of
    from broker.plots import objects, style
    from broker.service.client import Client
    from broker.service.frames import answers_frame

    with Client(settings) as client:
        stored = client.look_up(name)
    facts, history = stored.facts, answers_frame(stored.history)
    title = name_of(facts)
    print(title, *_described(stored), "", sep="\n")
    history["class"] = history["top_class"].fillna(history["status"])
    odds = [column for column in history if column.startswith("p_")]
    print_table(history[["revision", "trigger", "mjd", "model", "class", *odds]], mjd=3)
    figure = objects.object_figure(stored.curve, stored.history, magnitudes=magnitudes, whole=whole)
    figure.suptitle(title)
    output = output or Path(re.sub(r"[^\w-]", "_", facts["object_id"]) + ".png")
    style.save(figure, output)
    print(f"\nPlot: {output}")


def _described(stored: "StoredObject") -> list[str]:
    from broker.objects.estimates import kind_text, shares_of
    from broker.objects.facts import name_of
    from broker.plots.captions import captions, unlinked_neighbours
    from broker.plots.scene import Scene

    facts, scene = stored.facts, Scene.of(stored.curve, stored.history[-1]["mjd"])
    others = (f"{name_of(n)} ({n['arcsec']:.1f} arcsec)" for n in unlinked_neighbours(stored))
    kinds = (f"{s.name} {probability_text(s.probability)}" for s in shares_of(facts) if s.is_kind)
    lines = {
        "Also": ", ".join(facts["other_ids"]),
        **{
            one.label: f"{one.text} ({one.note})" if one.note else one.text
            for one in captions(facts, stored.curve, scene.points)
        },
        **described(facts),
        "Most likely": kind_text(facts),
        "Kinds": ", ".join(kinds),
        "Why": facts["reason"],
        "Marked": facts["mark"],
        "Your team's type": facts["team_type"],
        "Your team's redshift": facts["team_redshift"],
        "Latest note": " ".join((facts["latest_note"] or "").split()),
        "Perhaps the same source": ", ".join(others),
    }
    return [f"  {label:23} {text}" for label, text in lines.items() if text]


@with_settings(*DATABASE)
def spectrum(
    settings: "Settings",
    name: Name,
    day: Annotated[float, Option(help="Days since the first detection.")],
    lightcurves: Annotated[Path | None, Option(help="Read this table, not the database.")] = None,
    flux_unit: FluxUnit = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write CSV here, not to the screen.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Also draw it to this file.")] = None,
) -> None:
    """Read a coarse spectrum off an object's heatmap."""
    from broker.gp import spectrum as reading
    from broker.service.client import Client
    from broker.tables import export
    from broker.tables.points import read_curve

    if lightcurves:
        frame = reading.spectrum(read_curve(lightcurves, name, flux_unit)[0], day)
    else:
        with Client(settings) as client:
            frame = client.spectrum(name, day)
    if output:
        check_output(output, lightcurves)
        export.write(frame, output)
    else:
        sys.stdout.buffer.write(export.to_bytes(frame, "csv"))
    if plot:
        from broker.plots import objects, style

        style.save(objects.spectrum_figure(frame, day), plot)


@with_settings(*DATABASE, "log_json")
def serve(
    settings: "Settings",
    host: Annotated[
        str, Option(help="Whoever can reach it can read all, unless you set login_to_read.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Answer to this name too, besides that in public_url."),
    ] = None,
) -> None:
    """Serve the web page and the API."""
    from broker.base import logs
    from broker.base.signals import stopping_on_signals
    from broker.service.client import Client
    from broker.service.notifier import delivering_for_people
    from broker.web.app import listen, server_for

    logs.configure(as_json=settings.log_json)
    with Client(settings) as client, listen(host, port) as listener:
        server = server_for(client, [host, *(allow_host or ())])
        shown = f"[{host}]" if ":" in host else host
        print(f"Serving http://{shown}:{listener.getsockname()[1]}", flush=True)
        with (
            stopping_on_signals(lambda: setattr(server, "should_exit", True)),
            delivering_for_people(settings),
        ):
            server.run([listener])
