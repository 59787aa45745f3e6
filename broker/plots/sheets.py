"""A page to take to the telescope for each target."""

import io
import textwrap
from collections.abc import Iterable
from typing import get_args

from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from broker.alerts.cutouts import Cutouts
from broker.classifier.classes import probability_text
from broker.classifier.forecast import DAYS, Forecast
from broker.classifier.provenance import made_by
from broker.objects.ages import age_in_words
from broker.objects.distances import distances_of
from broker.objects.estimates import kind_text
from broker.observing.finder import Kind, field_of, upright
from broker.observing.night import Night
from broker.observing.plan import Facts, Target
from broker.photometry.bands import band_name
from broker.photometry.times import datetime_from_mjd
from broker.plots.airmass import draw_airmass
from broker.plots.captions import Caption, latest_caption, peak_in_words
from broker.plots.light_curve import draw_light_curve
from broker.plots.scene import Scene
from broker.plots.style import legend_above, new_figure, say
from broker.store.lookup import StoredObject

PAGE_INCHES = (8.2, 10.9)  # fits both A4 and Letter
SHOWN_DAYS = 120.0  # of the light curve, before the night
INK = "#D55E00"

Lines = dict[str, str | None]  # by label; those without a text are left out


def sheets_pdf(night: Night, site: str, targets: Iterable[tuple[Target, StoredObject]]) -> bytes:
    with PdfPages(body := io.BytesIO()) as pages:
        for target, stored in targets:
            pages.savefig(sheet(night, site, target, stored))
    return body.getvalue()


def sheet(night: Night, site: str, target: Target, stored: StoredObject) -> Figure:
    figure = new_figure(*PAGE_INCHES, margin_inches=0.4)
    grid = figure.add_gridspec(4, 3, height_ratios=[2.7, 2.4, 2.7, 1.6], hspace=0.07)
    scene = Scene.of(stored.curve, night.midnight_mjd)
    latest = latest_caption(target.facts, stored.curve, scene.points)
    _heading(figure.add_subplot(grid[0, :]), night, site, target, latest)
    if stored.cutouts:
        for place, kind in enumerate(get_args(Kind)):
            _cutout(figure.add_subplot(grid[1, place]), stored.cutouts, kind)
    else:
        say(blank := figure.add_subplot(grid[1, :]), "No cutouts are stored")
        blank.set_axis_off()
    _light_curve(figure.add_subplot(grid[2, :]), night, scene, stored.facts)
    draw_airmass(heights := figure.add_subplot(grid[3, :]), night, [target])
    legend_above(heights)
    figure.supxlabel(_small_print(target), x=0.05, ha="left", size=6.5, color="#555555")
    return figure


def _small_print(target: Target) -> str:
    facts = target.facts
    lines = f"By {made_by(facts)}. Prior: {facts['prior']}", f"Catalogues: {facts['catalogs']}"
    return "\n".join(textwrap.fill(line, 150, break_on_hyphens=False) for line in lines)


def _heading(axes: Axes, night: Night, site: str, target: Target, latest: Caption) -> None:
    axes.set_axis_off()
    axes.text(0, 1, target.name[:40], size=17, weight="bold", va="top", in_layout=False)
    axes.text(0, 0.86, f"{target.position}  J2000", size=14, family="monospace", va="top")
    if target.facts["simulated"]:
        axes.text(
            1, 0.86, "SIMULATED: not in the sky", color=INK, weight="bold", ha="right", va="top"
        )
    _lines(axes, _of_the_source(target), x=0.0, first_row=0, width=42)
    _lines(axes, _of_the_night(night, site, target), x=0.56, first_row=0, width=36)
    _lines(axes, _long_lines(target.facts, latest), x=0.0, first_row=5, width=80)


def _lines(axes: Axes, lines: Lines, *, x: float, first_row: int, width: int) -> None:
    known = {label: text for label, text in lines.items() if text}
    for row, (label, text) in enumerate(known.items(), first_row):
        y, short = 0.74 - 0.07 * row, textwrap.shorten(text, width, placeholder=" …")
        axes.text(x, y, label, color="#555555", va="top", in_layout=False)
        axes.text(x + (0.07 if x else 0.125), y, short, va="top", in_layout=False)


def _of_the_source(target: Target) -> Lines:
    facts = target.facts
    forecast = Forecast.from_json(facts["forecast"])
    odds = facts["top_class"] and probability_text(facts["top_probability"])
    kind = f" ({name})" if (name := kind_text(facts)) else ""
    return {
        "Class": odds and f"{facts['top_class']}, probability {odds}{kind}",
        "Magnitude": target.brightness.in_words(),
        "Age": age_in_words(facts) + "; seen on one night" * (facts["n_nights"] == 1),
        "Peak": peak_in_words(forecast).date if forecast else None,
        "TNS": " ".join(filter(None, (facts["tns_name"], facts["tns_type"]))),
    }


def _of_the_night(night: Night, site: str, target: Target) -> Lines:
    facts = target.facts
    best = f"{datetime_from_mjd(target.best_mjd):%H:%M} UTC, airmass {target.best_airmass:.2f}"
    return {
        "Night": f"{night.evening}, {site}",
        "Up": f"{target.hours:.1f} h; best {best}" if target.hours else "never high enough",
        "Moon": f"{target.moon_degrees:.0f}° away, {night.moon_lit:.0%} lit",
        "Host": facts["host_name"],
        "Event": facts.get("match", {}).get("skymap"),
    }


def _long_lines(facts: Facts, latest: Caption) -> Lines:
    said = facts["mark"], facts["team_type"]
    return {
        "Latest": f"{latest.text}, {latest.note}",
        "Redshift": "; ".join(map(str, distances_of(facts))),
        "Set aside": facts["redshift_set_aside"] and f"z = {facts['redshift_set_aside']}",
        "Your team": "; ".join(filter(None, said)),
        "Note": textwrap.shorten(facts["latest_note"] or "", 70, placeholder=" …"),
        "Also": ", ".join(facts["other_ids"]),
    }


def _cutout(axes: Axes, cutouts: Cutouts, kind: Kind) -> None:
    field = field_of(cutouts)
    axes.imshow(upright(cutouts, kind), "gray_r", extent=(0, 1, 0, 1), vmin=0, vmax=255)
    axes.plot([0.36, 0.43, float("nan"), 0.5, 0.5], [0.5, 0.5, float("nan"), 0.57, 0.64], color=INK)
    for letter, x, y in (("N", 0.92, 0.32), ("E", 0.68, 0.08)):
        arrow = {"arrowstyle": "<-", "color": INK, "shrinkA": 0, "shrinkB": 0}
        axes.annotate(
            letter, (0.92, 0.08), (x, y), color=INK, ha="center", va="center", arrowprops=arrow
        )
    length = field.bar_arcsec / field.side_arcsec
    axes.plot([0.06, 0.06 + length], [0.07, 0.07], color=INK, lw=2, solid_capstyle="butt")
    axes.text(0.06 + length / 2, 0.1, f"{field.bar_arcsec:g}″", color=INK, ha="center")
    title = kind.title()
    if kind == "science":
        band = f", {band_name(cutouts.wavelength_aa)}" if cutouts.wavelength_aa > 0 else ""
        title += f", {datetime_from_mjd(cutouts.mjd):%Y-%m-%d}{band}"
    axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
    axes.set_title(title, size=10)
    axes.spines[:].set_visible(True)


def _light_curve(axes: Axes, night: Night, scene: Scene, facts: Facts) -> None:
    """Around the night, unless that is so long after the last point that it would crush them."""
    tonight, forecast = night.midnight_mjd, Forecast.from_json(facts["forecast"])
    if forecast and forecast.mjd > tonight + DAYS[-1]:
        forecast = None
    is_near = tonight < scene.whole_mjd[1] + SHOWN_DAYS
    last = max(tonight if is_near else scene.whole_mjd[1], forecast.mjd if forecast else 0.0)
    last += DAYS[-1]
    first = max(
        scene.whole_mjd[0], scene.zero_mjd - DAYS[-1], min(tonight, facts["last_mjd"]) - SHOWN_DAYS
    )
    draw_light_curve(axes, scene, (first, last), magnitudes=True, forecast=forecast)
    label = f"Days since first detection ({datetime_from_mjd(scene.zero_mjd):%Y-%m-%d})"
    if is_near:
        axes.axvline(tonight - scene.zero_mjd, color="#333333", lw=0.8, label="this night")
    else:
        label += f". This night is day {tonight - scene.zero_mjd:,.0f}."
    axes.set_xlim(min(first, tonight) - scene.zero_mjd - 1, last - scene.zero_mjd + 1)
    axes.set_xlabel(label)
    legend_above(axes, columns=6)
