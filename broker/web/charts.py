"""The data that the pages' scripts draw. A missing value is null."""

import base64
import io
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from broker.alerts.cutouts import Cutouts
from broker.classifier.classes import in_usual_order
from broker.classifier.forecast import DAYS, Forecast
from broker.observing.finder import Kind, upright
from broker.observing.night import Night
from broker.observing.plan import Target
from broker.photometry.bands import band_name, wavelength_of
from broker.plots.colours import COLOURS, band_style, class_style
from broker.plots.marks import Use
from broker.plots.scene import History, Scene, answers_in_time, forecast_line

NJY_PER_UNIT = 1e3  # fluxes are drawn in µJy
LEAST_SURENESS = 0.5

Chart = dict[str, Any]


def _listed(values: ArrayLike, digits: int = 4) -> Any:
    rounded = np.round(np.asarray(values, float), digits)
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]


def object_chart(scene: Scene, history: History) -> Chart:
    forecast, heatmap = Forecast.from_json(history[-1]["forecast"]), None
    if found := scene.heatmap():
        flux = np.where(found.sureness > LEAST_SURENESS, found.flux, np.nan)
        heatmap = {
            "wavelength": _listed(found.wavelength_aa[::2], 0),
            "flux": _listed(flux.T[::2], 2),
            "lowest": found.lowest,
        }
    ahead = DAYS[-1] if forecast and forecast.mjd <= scene.event_mjd[1] else 0.0
    seen = scene.points.measured.detections()
    is_mostly_negative = 2 * (seen.flux_njy <= 0).sum() > len(seen)
    return {
        "units": "flux" if is_mostly_negative else "mag",
        "spans": {
            "event": [scene.event_mjd[0], scene.event_mjd[1] + ahead],
            "all": [scene.whole_mjd[0], scene.whole_mjd[1] + (DAYS[-1] if forecast else 0.0)],
        },
        "fitMjd": _listed(scene.fit_mjd),
        "flux": _light_curve(scene, forecast, magnitudes=False),
        "mag": _light_curve(scene, forecast, magnitudes=True),
        "heatmap": heatmap,
        "classes": _classes(history),
    }


def _light_curve(scene: Scene, forecast: Forecast | None, *, magnitudes: bool) -> Chart:
    def values(drawn: ArrayLike) -> Any:
        return _listed(np.asarray(drawn) / (1 if magnitudes else NJY_PER_UNIT))

    lines, bands = scene.lines(magnitudes), []
    for rank, band in enumerate(scene.bands_aa):
        marks = [
            {
                "kind": m.kind,
                "use": m.use.name.lower(),
                "isShallow": m.are_shallow,
                "note": "" if m.use in (Use.FITTED, Use.NO_FIT) else m.use.value,
                "mjd": _listed(m.mjd, 5),
                "y": values(m.value),
                "error": values(m.error),
                "raised": _listed(m.raised_njy / NJY_PER_UNIT) if m.raised_njy.any() else None,
            }
            for m in scene.points.marks(band, magnitudes)
        ]
        fit = {name: values(y) for name, y in lines[rank]._asdict().items()} if lines else None
        colour = band_style(band, rank)["color"]
        bands.append({"name": band_name(band), "colour": colour, "marks": marks, "fit": fit})
    ahead = None
    if forecast:
        line = forecast_line(forecast, magnitudes)
        ahead = {name: values(y) for name, y in line._asdict().items()} | {
            "mjd": _listed(forecast.mjd + np.array(DAYS)),
            "band": forecast.band,
            "colour": band_style(wavelength_of(forecast.band), 0)["color"],
        }
    return {"bands": bands, "forecast": ahead}


def _classes(history: History) -> Chart:
    answers = [one for one in answers_in_time(history) if one["probabilities"]]
    lines = [
        {
            "name": name,
            "colour": class_style(name, rank)["color"],
            "isTop": name == answers[-1]["top_class"],
            "y": _listed([one["probabilities"].get(name, np.nan) for one in answers]),
        }
        for rank, name in enumerate(in_usual_order(answers[-1]["probabilities"] if answers else ()))
    ]
    return {"mjd": [one["mjd"] for one in answers], "lines": lines}


def airmass_chart(night: Night, targets: Sequence[Target]) -> Chart:
    tracks = night.airmass([t.facts["ra"] for t in targets], [t.facts["dec"] for t in targets])
    return {
        "mjd": _listed(night.mjd),
        "limit": night.site.max_airmass,
        "moon": _listed(night.moon_airmass, 3),
        "colours": COLOURS,
        "tracks": [
            {"name": target.facts["object_id"], "y": _listed(track, 3)}
            for target, track in zip(targets, tracks, strict=True)
        ],
    }


def cutout_images(cutouts: Cutouts) -> dict[str, str]:
    """Each as the address of an image that holds its own data."""
    images = {}
    for kind in get_args(Kind):
        Image.fromarray(upright(cutouts, kind)).save(body := io.BytesIO(), "png", compress_level=3)
        images[kind] = f"data:image/png;base64,{base64.b64encode(body.getvalue()).decode()}"
    return images
