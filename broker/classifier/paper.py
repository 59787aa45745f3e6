"""The paper's way from a light curve to a network's input (§2.3, §3.2, §6.4)."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.answer import Status
from broker.classifier.inputs import Cuts, Prepared
from broker.classifier.questions import Questions
from broker.gp.compiled import CompiledFit
from broker.gp.heatmap import CATALOG_GRID, PLASTICC_GRID, Grid, heatmap
from broker.gp.process import Engine, Fit, Problem
from broker.photometry.curve import LightCurve
from broker.photometry.curves import Curves

REDSHIFT_RANGE = (0.01, 3.0)  # PLAsTiCC's photo-z; the networks have seen nothing outside it


@dataclass(frozen=True)
class PaperRecipe:
    grid: Grid
    days_around_peak: tuple[float, float] | None
    cuts: Cuts = field(default_factory=Cuts)
    kind: Literal["paper"] = "paper"

    @property
    def reads_redshift_errors(self) -> bool:
        return False

    @property
    def n_pixels(self) -> int:
        return max(self.grid.n_days, 0) * self.grid.n_wavelengths

    @property
    def days(self) -> Floats:
        return self.grid.days

    @property
    def wavelengths_aa(self) -> Floats:
        return self.grid.wavelengths_aa

    def select(self, curve: LightCurve) -> LightCurve:
        """The detections, within the window around the brightest."""
        seen = curve.unflagged().detections()
        if self.days_around_peak is None or not len(seen):
            return seen
        first, last = self.days_around_peak
        days = seen.mjd - seen.mjd[seen.flux_njy.argmax()]
        return seen[(days >= first) & (days <= last)]

    def prepare(self, batch: Questions, engine: Engine = CompiledFit) -> Prepared:
        """Make the network's inputs. The redshift is the one scalar, unless no object has any."""
        statuses, kept = [], []
        for used in map(self.select, batch.curves):
            if (status := self.cuts.check(used)) is Status.CLASSIFIED:
                fit = engine(Problem.of(used, self.grid.wavelength_scale_aa))
                if (image := heatmap(fit, self.grid, float(used.mjd[0]))).any():
                    kept.append(_Fitted(used, fit, image))
                else:
                    status = Status.NO_POSITIVE_FLUX
            statuses.append(status)
        rows = np.flatnonzero([status is Status.CLASSIFIED for status in statuses])
        curves = Curves.of([one.used for one in kept])
        shape = len(rows), self.grid.n_days, self.grid.n_wavelengths, 1
        redshifts = scaled_redshift(batch.numbers("redshift"))[:, None]
        scalars = np.nan_to_num(redshifts[:, ~np.isnan(redshifts).all(axis=0)])
        return Prepared(
            statuses=statuses,
            rows=rows,
            images=np.array([one.image for one in kept], np.float32).reshape(shape),
            scalars=scalars[rows].astype(np.float32),
            used=curves,
            fitted=curves,
            origin_mjd=curves.points.mjd[curves.first],
            fit_of=lambda i: kept[i].fit,
        )


class _Fitted(NamedTuple):
    used: LightCurve
    fit: Fit
    image: Floats


def scaled_redshift(redshift: Floats) -> Floats:
    """On a log scale, about zero for a typical host."""
    return np.asarray(np.log(np.clip(redshift, *REDSHIFT_RANGE) / 0.3))


CATALOG_RECIPE = PaperRecipe(CATALOG_GRID, None)
PLASTICC_RECIPE = PaperRecipe(PLASTICC_GRID, (-20.0, 100.0))
