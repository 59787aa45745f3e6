"""One look for all figures."""

import io
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from broker.base.errors import FluxbrokerError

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


def new_figure(width: float, height: float, margin_inches: float = 0.0) -> Figure:
    across, up = margin_inches / width, margin_inches / height
    layout = ConstrainedLayoutEngine(rect=(across, up, 1 - 2 * across, 1 - 2 * up))
    return Figure((width, height), layout=layout)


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


def legend_above(axes: Axes, columns: int = 8) -> None:
    if axes.get_legend_handles_labels()[0]:
        place: dict[str, Any] = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "borderaxespad": 0.1,
        }
        axes.legend(ncols=columns, columnspacing=0.9, handletextpad=0.3, **place)
