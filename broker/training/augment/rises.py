"""A supernova's first days, which a survey sees only if the supernova is very near.

Real light curves begin at a tenth of their peak or more. Before that, the flux follows a power of
the time since the explosion, with the powers and rise times that are usual for the class.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.training.augment.chance import jittered
from broker.training.kinds import IIN, TDE

JOIN_LEVEL = 0.3  # of the peak: from here on, the real light curve is used
HIGHEST_JOIN_LEVEL = 0.75  # unless a recent limit shows that the rise was quick


class _Habit(NamedTuple):
    """How a class rises."""

    days: float  # from the explosion to the peak, in the rest frame
    days_spread: float  # of its logarithm
    power: float
    reddening: float  # the power of wavelength by which the first light differs from the later
    with_excess: float  # the share that have an early bump, as from shock cooling


_HABITS = {
    "Ia": _Habit(18.5, 0.1, 2.1, 0.7, 0.15),
    "Iax": _Habit(15.0, 0.2, 1.6, 0.5, 0.1),
    "Ia-91bg": _Habit(14.0, 0.1, 2.0, 0.7, 0.1),
    "Ibc": _Habit(15.0, 0.3, 1.7, 0.2, 0.25),
    "II": _Habit(7.0, 0.4, 1.3, -0.5, 0.15),
    IIN: _Habit(16.0, 0.5, 1.5, -0.3, 0.05),
    "SLSN-I": _Habit(35.0, 0.3, 2.0, -0.3, 0.15),
    TDE: _Habit(30.0, 0.3, 2.0, 0.0, 0.05),
}


class Join(NamedTuple):
    """Where a real light curve takes over from the power law."""

    mjd: float
    level: float  # against the peak


class Rise(NamedTuple):
    join: Join
    days: float  # from the explosion to the join, as observed
    power: float
    reddening: float
    excess: float  # the bump's height, against the flux at the join
    excess_days: float

    @classmethod
    def drawn(cls, label: str, join: Join, redshift: float, rng: Generator) -> Self:
        habit = _HABITS[label]
        share_of_rise = 0.8 * join.level**0.58  # as in a type Ia's light curve
        has_excess = rng.random() < habit.with_excess
        return cls(
            join=join,
            days=jittered(habit.days, habit.days_spread, rng) * share_of_rise * (1 + redshift),
            power=max(jittered(habit.power, 0.17, rng), join.level),
            reddening=rng.normal(habit.reddening, 0.7),
            excess=jittered(0.1 if label.startswith("Ia") else 0.3, 0.6, rng) * has_excess,
            excess_days=rng.uniform(0.7, 2.0),
        )

    @property
    def explosion_mjd(self) -> float:
        return self.join.mjd - self.days

    def dimming(self, mjd: Floats, wavelength_aa: Floats) -> Floats:
        """The flux at times before the join, against that at the join."""
        age_days = np.maximum(mjd - self.explosion_mjd, 0.0)
        to_go = 1 - age_days / self.days
        rising = (1 - to_go) ** self.power * (1 + self.join.level * to_go)  # it bends at the top
        cooling = age_days / self.excess_days
        bump = self.excess * cooling * np.exp(1 - cooling) * to_go
        colour = wavelength_aa / 5_500
        return np.asarray(rising * colour ** (self.reddening * to_go) + bump / colour)


def join_of(days_mjd: Floats, flux_njy: Floats, first_mjd: float, is_new: bool) -> Join | None:
    """Find the join in a daily light curve that ends at its peak. None if its rise was missed.

    `is_new` says that a limit came shortly before the first detection, at `first_mjd`.
    """
    levels = flux_njy / flux_njy[-1]
    usable = np.flatnonzero((days_mjd > first_mjd) & (levels > JOIN_LEVEL))
    day = usable[0] if len(usable) else -1
    if flux_njy[-1] <= 0 or (levels[day] > HIGHEST_JOIN_LEVEL and not is_new):
        return None
    return Join(float(days_mjd[day]), min(float(levels[day]), 1.0))
