"""How high targets stand through a night."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure

from broker.observing.night import Night
from broker.observing.plan import Plan, Target
from broker.photometry.times import datetime_from_mjd
from broker.plots.colours import COLOURS
from broker.plots.style import new_figure, say

MAX_TRACKS = 14


def airmass_figure(plan: Plan) -> Figure:
    figure = new_figure(10.0, 5.0)
    axes = figure.subplots()
    draw_airmass(axes, plan.night, plan.targets[:MAX_TRACKS])
    more = f": the first {MAX_TRACKS} of {len(plan.targets)}" * (len(plan.targets) > MAX_TRACKS)
    axes.set_title(f"The night of {plan.night.evening}{more}", loc="left")
    if len(plan.night.mjd):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_airmass(axes: Axes, night: Night, targets: Sequence[Target]) -> None:
    if not len(night.mjd):
        say(axes, "It does not get dark")
        return
    times, limit = np.array([*map(datetime_from_mjd, night.mjd.tolist())]), night.site.max_airmass
    tracks = night.airmass([t.facts["ra"] for t in targets], [t.facts["dec"] for t in targets])
    for rank, (target, track) in enumerate(zip(targets, tracks, strict=True)):
        turn, colour = divmod(rank, len(COLOURS))
        axes.plot(times, track, ("-", "--")[turn], color=COLOURS[colour], label=target.name)
    moon = f"Moon, {night.moon_lit:.0%} lit"
    axes.plot(times, night.moon_airmass, ":", color="#888888", lw=2.5, label=moon)
    axes.axhspan(limit, limit + 0.5, color="#eeeeee", zorder=0)
    axes.set(xlim=times[[0, -1]], ylim=(limit + 0.5, 0.97), xlabel="UTC", ylabel="Airmass")
    axes.xaxis.set_major_formatter(DateFormatter("%H:%M"))
