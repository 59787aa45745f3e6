"""One look for all figures. Colours are Okabe & Ito's, and never the only cue."""

import io
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from broker.base.errors import FluxbrokerError
from broker.classifier.classes import CLASSES
from broker.photometry.bands import LSST_AA

COLOURS = ["#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7", "#555555"]
MARKERS = "os^Dv*X"

matplotlib.rcParams.update(
    {
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
        "text.parse_math": False,  # names come from users
    }
)


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def band_style(wavelength_aa: float, rank: int) -> dict[str, Any]:
    """The colour of the nearest LSST band, and a marker by its rank among the bands shown."""
    nearest = int(np.abs(np.array(LSST_AA) - wavelength_aa).argmin())
    return {"color": COLOURS[(1, 2, 4, 3, 5, 6)[nearest]], "marker": "os^DvP<>"[rank % 8]}


def class_style(name: str, rank: int) -> dict[str, Any]:
    index = CLASSES.index(name) if name in CLASSES else rank % len(COLOURS)
    return {"color": COLOURS[index], "marker": MARKERS[index]}


def png(figure: Figure, dpi: int = 160) -> bytes:
    body = io.BytesIO()
    figure.savefig(body, format="png", dpi=dpi)
    return body.getvalue()


def save(figure: Figure, path: Path, dpi: int = 110) -> None:
    try:
        figure.savefig(path, dpi=dpi, format=path.suffix.lstrip(".").lower() or "png")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FluxbrokerError(f"cannot write {path}: {cause}") from None


def say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes, color="#555555")
    axes.set_yticks([])
