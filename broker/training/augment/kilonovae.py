"""Kilonovae, from the semi-analytic model of Metzger (2017) as Villar et al. (2017) fit it.

Each component of the ejecta is heated by r-process decay (Korobkin et al. 2012), keeps a part of
that heat (Barnes et al. 2016), and lets it diffuse out (Arnett 1982). It shines as a black body,
whose photosphere recedes once it has cooled to a floor.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from broker.base.arrays import Floats
from broker.training.augment.chance import log_uniform
from broker.training.augment.glows import LIGHT_CM_S, SIGMA_SB, Glow, spectral_luminosity

DAY_S, SUN_G = 86_400.0, 1.989e33
DIFFUSION_CONSTANT = 13.8
DAYS = np.geomspace(0.02, 40.0, 60)


class Ejecta(NamedTuple):
    mass_suns: float
    speed_c: float
    opacity_cm2_g: float
    floor_k: float

    @classmethod
    def drawn(cls, opacities: tuple[float, float], rng: Generator) -> Self:
        return cls(
            mass_suns=log_uniform(0.001, 0.1, rng),
            speed_c=rng.uniform(0.05, 0.35),
            opacity_cm2_g=log_uniform(*opacities, rng),
            floor_k=rng.uniform(1_000, 4_000),
        )

    def luminosity(self) -> Floats:
        """In erg/s, on each of `DAYS`."""
        mass, seconds = self.mass_suns * SUN_G, DAYS * DAY_S
        heating = 4e18 * mass * (0.5 - np.arctan((seconds - 1.3) / 0.11) / math.pi) ** 1.3
        late = 0.34 * DAYS**0.74
        kept = 0.36 * (np.exp(-0.56 * DAYS) + np.log1p(late) / late)
        speed = self.speed_c * LIGHT_CM_S
        diffusion_s2 = 2 * self.opacity_cm2_g * mass / (DIFFUSION_CONSTANT * speed * LIGHT_CM_S)
        # Over each step, the luminosity relaxes towards the heating.
        lags = np.exp(-np.diff(seconds**2, prepend=0.0) / diffusion_s2)
        shining, level = [], 0.0
        for power, lag in zip((heating * kept).tolist(), lags.tolist(), strict=True):
            level = power + (level - power) * lag
            shining.append(level)
        return np.array(shining)

    def photosphere(self) -> tuple[Floats, Floats]:
        """Its luminosity and temperature."""
        luminosity, radius = self.luminosity(), self.speed_c * LIGHT_CM_S * DAYS * DAY_S
        free_k = (luminosity / (4 * math.pi * SIGMA_SB * radius**2)) ** 0.25
        return luminosity, np.maximum(free_k, self.floor_k)


def kilonova_of(*components: Ejecta) -> Glow:
    photospheres = [ejecta.photosphere() for ejecta in components]

    def glow(days: Floats, rest_aa: Floats) -> Floats:
        parts = (
            spectral_luminosity(
                np.interp(days, DAYS, luminosity, 0.0, 0.0), np.interp(days, DAYS, kelvin), rest_aa
            )
            for luminosity, kelvin in photospheres
        )
        return np.asarray(sum(parts))

    return glow


def kilonova(rng: Generator) -> Glow:
    """Ejecta rich in lanthanides, and mostly some that are poor in them, which are bluer."""
    red = Ejecta.drawn((2.0, 30.0), rng)
    if rng.random() < 0.15:
        return kilonova_of(red)
    return kilonova_of(Ejecta.drawn((0.2, 2.0), rng), red)
