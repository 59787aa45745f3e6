import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from broker.photometry.curves import Curves
from tests.support import curve_of

LENGTHS = st.lists(st.integers(0, 7), max_size=6)


@given(LENGTHS, st.integers(0, 99))
def test_a_batch_does_what_each_of_its_curves_would_do_alone(lengths, seed):
    alone = [curve_of(n, seed + i) for i, n in enumerate(lengths)]
    curves, rng = Curves.of(alone), np.random.default_rng(seed)
    masks = [rng.random(n) < 0.6 for n in lengths]
    mask, flux = np.concatenate([np.zeros(0, bool), *masks]), curves.points.flux_njy
    kept = [curve[own] for curve, own in zip(alone, masks, strict=True)]

    assert list(curves) == alone and list(curves.where(mask)) == kept
    assert curves.count(mask).tolist() == list(map(len, kept))
    assert curves.n_bands(3).tolist() == [min(n, 3) for n in lengths]
    brightest = [flux[place] if place >= 0 else None for place in curves.argmax(flux, mask)]
    assert brightest == [max(curve.flux_njy, default=None) for curve in kept]
    rows = rng.permutation(len(alone))[:3]
    assert list(curves.chosen(rows)) == [alone[row] for row in rows]
