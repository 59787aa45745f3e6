"""A fit and its heatmap, beside GPflow and george."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np

from broker.base.arrays import Floats
from broker.bench.measure import Measure, ratios, seconds_per_call
from broker.gp.engines import load_engine
from broker.gp.heatmap import PLASTICC_GRID as GRID
from broker.gp.heatmap import heatmap
from broker.gp.process import Engine, Problem
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve

SIZES = (10, 30, 100, 300)
CURVES = 4  # of each size

Method = Callable[[LightCurve], Floats]


def supernova(n_points: int, rng: np.random.Generator) -> LightCurve:
    """A rise and a decline, slower in the red, over 120 days in LSST's bands."""
    day, wavelength = rng.uniform(-20, 100, n_points), rng.choice(LSST_AA, n_points)
    fall = rng.uniform(15, 40) * wavelength / 6000
    flux = 2e4 * np.exp(-day / fall) / (1 + np.exp(-day / rng.uniform(2, 5)))
    err = np.hypot(300, 0.02 * flux)
    return LightCurve.of(60_000 + day, wavelength, rng.normal(flux, err), err, np.ones(n_points))


def _with(engine: Engine, curve: LightCurve) -> Floats:
    return heatmap(engine(Problem.of(curve, GRID.wavelength_scale_aa)), GRID, curve.mjd[0])


def with_george(curve: LightCurve) -> Floats:
    """The same kernel, fitted with L-BFGS-B on george's own gradients, and the mean alone."""
    import george
    from scipy.optimize import minimize

    p = Problem.of(curve, GRID.wavelength_scale_aa)
    colour = george.kernels.Matern32Kernel(GRID.wavelength_scale_aa**2, ndim=2, axes=1)
    colour.freeze_all_parameters()
    process = george.GP(
        float(np.mean(p.flux**2)) * george.kernels.Matern32Kernel(30.0**2, ndim=2, axes=0) * colour
    )
    process.compute(np.column_stack([p.day, p.wavelength_aa]), np.sqrt(p.noise))

    def loss(theta: Floats) -> tuple[float, Floats]:
        process.set_parameter_vector(theta)
        return -process.log_likelihood(p.flux), -process.grad_log_likelihood(p.flux)

    best = minimize(loss, process.get_parameter_vector(), jac=True, bounds=[(-14, 9), (-6, 18)])
    process.set_parameter_vector(best.x)
    places = np.stack(np.meshgrid(GRID.days, GRID.wavelengths_aa, indexing="ij"), -1).reshape(-1, 2)
    flux = np.maximum(process.predict(p.flux, places, return_cov=False), 0)
    return np.asarray(flux.reshape(GRID.n_days, -1) / flux.max())


def _milliseconds(method: Method, curves: Sequence[LightCurve]) -> float:
    return 1e3 * seconds_per_call(lambda: list(map(method, curves))) / len(curves)


def run(repeats: int) -> Iterator[Measure]:
    rng = np.random.default_rng(0)
    curves = {n: [supernova(n, rng) for _ in range(CURVES)] for n in (*SIZES, 1000)}
    ours: Method = partial(_with, load_engine("compiled"))
    peers: dict[str, Method] = {}
    if find_spec("gpflow"):
        peers["GPflow"] = partial(_with, load_engine("gpflow"))
    if find_spec("george"):
        peers["george"] = with_george
    for method in (ours, *peers.values()):
        method(curves[10][0])  # warm
    own: dict[int, list[float]] = {}
    for n in curves:
        methods = {"ours": ours} | (peers if n in SIZES else {})
        rounds = [[_milliseconds(m, curves[n]) for m in methods.values()] for _ in range(repeats)]
        own[n], *theirs = map(list, zip(*rounds, strict=True))
        yield Measure(f"fit + heatmap, {n} points", own[n], "ms")
        for name, times in zip(peers, theirs, strict=False):
            target = 20 if name == "george" else 1000 if n <= 30 else 200
            yield Measure(f"… faster than {name} by", ratios(times, own[n]), "×", at_least=target)
    yield Measure("… the time of 100 points", ratios(own[1000], own[100]), "×", at_most=15)
